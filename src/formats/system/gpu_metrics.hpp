#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace gpusleuth {

// amdgpu's binary gpu_metrics table, in the driver's own units.
class GpuMetrics {
 public:
  enum class Item : uint8_t {
    edge_temp,
    hotspot_temp,
    memory_temp,
    socket_power,
    gfx_activity,
    memory_activity,
    energy,  // 2^-16 J
    accumulation_counter,
    power_residency,
    socket_thermal_residency,
    vr_thermal_residency,
    hbm_thermal_residency,
    pcie_lanes,
    pcie_speed,  // 0.1 GT/s
    pcie_replays,
    xgmi_read,     // KiB, by link
    xgmi_written,  // KiB, by link
    xgmi_link_state,
    gfx_clock,  // MHz, by compute die
    memory_clock,
    die_busy,  // %, for each partition in turn by compute die
  };
  static constexpr size_t kItems = static_cast<size_t>(Item::die_busy) + 1;
  static constexpr size_t kDiesPerPartition = 8;

  // An element that the driver left at all ones is absent.
  using Values = std::vector<std::optional<double>>;

  // Reads versions 1.3 to 1.8 and the self-describing 1.9 and later. Fails for the layouts of APUs and older cards.
  static Result<GpuMetrics> parse(std::string_view bytes);

  // Empty if this version of the table lacks the item.
  [[nodiscard]] const Values& all(Item item) const { return items_[static_cast<size_t>(item)]; }
  [[nodiscard]] std::optional<double> first(Item item) const {
    if (all(item).empty()) {
      return std::nullopt;
    }
    return all(item).front();
  }

  // From 1.9 the dies stand in one list for the whole GPU, not in a block for each partition.
  [[nodiscard]] bool lists_dies_flat() const { return revision_ >= 9; }

 private:
  Status read_fixed(std::string_view table);
  Status read_tagged(std::string_view table);

  unsigned revision_ = 0;
  std::array<Values, kItems> items_;
};

}  // namespace gpusleuth
