#include "model/hardware/pci_address.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace gpusleuth {

std::optional<PciAddress> PciAddress::parse(std::string_view text) {
  const auto [slot, function_text] = cut(text, ".");
  const auto [domain_text, rest] = cut(slot, ":");
  if (domain_text.size() < 4 || rest.size() != 5 || rest[2] != ':') {
    return std::nullopt;
  }
  const auto domain = parse_number<uint32_t>(domain_text, 16);
  const auto bus = parse_number<uint32_t>(rest.substr(0, 2), 16);
  const auto device = parse_number<uint32_t>(rest.substr(3), 16);
  std::optional<uint32_t> function = 0;
  if (!function_text.empty()) {
    function = parse_number<uint32_t>(function_text, 8);
  }
  if (!domain || !bus || !device || !function || *function > 7) {
    return std::nullopt;
  }
  return PciAddress{*domain, *bus, *device, *function};
}

std::optional<PciAddress> PciAddress::parse_short(std::string_view text) {
  if (split(text, ':').size() == 2) {
    return parse(fmt::format("0000:{}", text));
  }
  return parse(text);
}

std::string PciAddress::kernel_form() const {
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", domain, bus, device, function);
}

std::string PciAddress::nvml_form() const {
  return fmt::format("{:08X}:{:02X}:{:02X}.{}", domain, bus, device, function);
}

}  // namespace gpusleuth
