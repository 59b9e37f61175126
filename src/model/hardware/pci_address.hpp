#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpusleuth {

struct PciAddress {
  uint32_t domain = 0;
  uint32_t bus = 0;
  uint32_t device = 0;
  uint32_t function = 0;

  auto operator<=>(const PciAddress&) const = default;

  // Reads "0000:3b:00.0", NVML's "00000000:3B:00.0" and an Xid's "0000:3b:00". Absent for any other text.
  static std::optional<PciAddress> parse(std::string_view text);

  // Also lspci's "3b:00.0", which leaves out domain 0.
  static std::optional<PciAddress> parse_short(std::string_view text);

  // The same address with function 0.
  [[nodiscard]] PciAddress slot() const { return {domain, bus, device}; }
  [[nodiscard]] std::string kernel_form() const;  // "0000:3b:00.0"
  [[nodiscard]] std::string nvml_form() const;    // "00000000:3B:00.0"
};

}  // namespace gpusleuth
