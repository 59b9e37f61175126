#pragma once

#include <algorithm>
#include <array>
#include <optional>

// Facts of PCIe links that several readers need.
namespace gpusleuth {

// GT/s a lane, from generation 1.
inline constexpr std::array<double, 7> kPcieTransferRates{2.5, 5, 8, 16, 32, 64, 128};

inline std::optional<double> pcie_generation(std::optional<double> gigatransfers) {
  const auto* found = std::ranges::find(kPcieTransferRates, gigatransfers.value_or(0));
  if (found == kPcieTransferRates.end()) {
    return std::nullopt;
  }
  return static_cast<double>(found - kPcieTransferRates.begin() + 1);
}

// What copies reach on a sound link, in GB/s one way.
inline std::optional<double> pcie_payload(std::optional<double> generation, std::optional<double> lanes) {
  constexpr std::array<double, 7> kSixteenLanes{2.6, 5.2, 10.5, 25, 52, 104, 208};
  if (!generation || !lanes || *generation < 1 || *generation > kSixteenLanes.size()) {
    return std::nullopt;
  }
  return kSixteenLanes.at(static_cast<size_t>(*generation) - 1) * *lanes / 16;
}

// A device that is off the bus or asleep reads 0, 63 or 255.
inline std::optional<double> pcie_width(std::optional<double> lanes) {
  if (lanes && *lanes >= 1 && *lanes <= 32) {
    return lanes;
  }
  return std::nullopt;
}

}  // namespace gpusleuth
