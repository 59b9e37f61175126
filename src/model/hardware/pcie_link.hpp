#pragma once

#include <algorithm>
#include <array>
#include <optional>

// Facts of PCIe links that several readers need.
namespace gpusleuth {

// The GT/s of one lane in each generation, starting with Gen1.
inline constexpr std::array<double, 7> kPcieTransferRates{2.5, 5, 8, 16, 32, 64, 128};

// The generation that has exactly this rate in GT/s. Absent if none has.
inline std::optional<double> pcie_generation(std::optional<double> gigatransfers) {
  const auto* found = std::ranges::find(kPcieTransferRates, gigatransfers.value_or(0));
  if (found == kPcieTransferRates.end()) {
    return std::nullopt;
  }
  return static_cast<double>(found - kPcieTransferRates.begin() + 1);
}

// The GB/s in one direction that copies reach on a healthy link. Absent if the link is not known.
inline std::optional<double> pcie_payload(std::optional<double> generation, std::optional<double> lanes) {
  constexpr std::array<double, 7> kSixteenLanes{2.6, 5.2, 10.5, 25, 52, 104, 208};
  if (!generation || !lanes || *generation < 1 || *generation > kSixteenLanes.size()) {
    return std::nullopt;
  }
  return kSixteenLanes.at(static_cast<size_t>(*generation) - 1) * *lanes / 16;
}

// Returns `lanes` if it is a possible width. A device that is off the bus or asleep reads 0, 63 or 255.
inline std::optional<double> pcie_width(std::optional<double> lanes) {
  if (lanes && *lanes >= 1 && *lanes <= 32) {
    return lanes;
  }
  return std::nullopt;
}

}  // namespace gpusleuth
