#include "formats/system/gpu_metrics.hpp"

#include <algorithm>

namespace gpusleuth {
namespace {

using Item = GpuMetrics::Item;

constexpr unsigned kFirstRevision = 3;
constexpr size_t kPartitions = 8;
constexpr int kNoTag = -1;

struct Layout {
  Item item;
  size_t width;                   // of one element, in bytes
  size_t count;                   // of elements
  std::array<size_t, 6> offsets;  // in versions 1.3 to 1.8; 0 where a version lacks the item
  int tag;                        // its id from 1.9
};

constexpr auto kLayouts = std::to_array<Layout>({
    {Item::edge_temp, 2, 1, {4, 0, 0, 0, 0, 0}, kNoTag},
    {Item::hotspot_temp, 2, 1, {6, 4, 4, 4, 4, 4}, 0},
    {Item::memory_temp, 2, 1, {8, 6, 6, 6, 6, 6}, 1},
    {Item::socket_power, 2, 1, {22, 10, 10, 10, 10, 10}, 3},
    {Item::gfx_activity, 2, 1, {16, 12, 12, 12, 12, 12}, 4},
    {Item::memory_activity, 2, 1, {18, 14, 14, 14, 14, 14}, 5},
    {Item::energy, 8, 1, {24, 24, 88, 16, 24, 24}, 7},
    {Item::accumulation_counter, 4, 1, {0, 0, 0, 32, 40, 40}, 9},
    {Item::power_residency, 4, 1, {0, 0, 0, 40, 48, 48}, 11},
    {Item::socket_thermal_residency, 4, 1, {0, 0, 0, 44, 52, 52}, 12},
    {Item::vr_thermal_residency, 4, 1, {0, 0, 0, 48, 56, 56}, 13},
    {Item::hbm_thermal_residency, 4, 1, {0, 0, 0, 52, 60, 60}, 14},
    {Item::pcie_lanes, 2, 1, {74, 48, 112, 60, 68, 68}, 16},
    {Item::pcie_speed, 2, 1, {76, 50, 114, 62, 70, 70}, 17},
    {Item::pcie_replays, 8, 1, {0, 88, 152, 104, 112, 112}, 25},
    {Item::xgmi_read, 8, 8, {0, 104, 176, 128, 136, 136}, 29},
    {Item::xgmi_written, 8, 8, {0, 168, 240, 192, 200, 200}, 30},
    {Item::xgmi_link_state, 2, 8, {0, 0, 0, 0, 264, 264}, 31},
    {Item::gfx_clock, 2, 1, {54, 0, 0, 0, 0, 0}, kNoTag},
    {Item::gfx_clock, 2, 8, {0, 240, 312, 264, 296, 296}, 33},
    {Item::memory_clock, 2, 1, {58, 280, 352, 304, 336, 336}, 37},
    {Item::die_busy, 4, GpuMetrics::kDiesPerPartition, {0, 0, 0, 312, 344, 344}, 40},
});

constexpr std::array<size_t, 6> kTableSizes{120, 288, 360, 1664, 2208, 3872};
constexpr std::array<size_t, 6> kPartitionStrides{0, 0, 0, 168, 232, 440};

uint64_t little_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = bytes.size(); i > 0; --i) {
    value = (value << 8U) | static_cast<unsigned char>(bytes[i - 1]);
  }
  return value;
}

void append_values(GpuMetrics::Values& values, std::string_view bytes, size_t width) {
  for (size_t at = 0; at + width <= bytes.size(); at += width) {
    const std::string_view element = bytes.substr(at, width);
    std::optional<double>& value = values.emplace_back();
    // The driver leaves all bits set where it has no value.
    if (element.find_first_not_of('\xFF') != std::string_view::npos) {
      value = static_cast<double>(little_endian(element));
    }
  }
}

}  // namespace

Result<GpuMetrics> GpuMetrics::parse(std::string_view bytes) {
  if (bytes.size() < 4) {
    return fail("gpu_metrics has no header");
  }
  const size_t size = little_endian(bytes.substr(0, 2));
  const unsigned format = static_cast<unsigned char>(bytes[2]);
  GpuMetrics metrics;
  metrics.revision_ = static_cast<unsigned char>(bytes[3]);
  if (format != 1 || metrics.revision_ < kFirstRevision) {
    return fail("gpu_metrics {}.{} is not supported", format, metrics.revision_);
  }
  if (size > bytes.size()) {
    return fail("gpu_metrics is cut off at {} of {} bytes", bytes.size(), size);
  }
  const std::string_view table = bytes.substr(0, size);
  Status status;
  if (metrics.lists_dies_flat()) {
    status = metrics.read_tagged(table);
  } else {
    status = metrics.read_fixed(table);
  }
  if (!status) {
    return fail(status.error());
  }
  return metrics;
}

Status GpuMetrics::read_fixed(std::string_view table) {
  const size_t version = revision_ - kFirstRevision;
  // A table of another size has another layout, which these offsets would misread.
  if (table.size() != kTableSizes.at(version)) {
    return fail("gpu_metrics 1.{} has {} bytes, not {}", revision_, table.size(), kTableSizes.at(version));
  }
  for (const Layout& layout : kLayouts) {
    const size_t blocks = layout.item == Item::die_busy ? kPartitions : 1;
    for (size_t block = 0; block < blocks && layout.offsets.at(version) != 0; ++block) {
      const size_t offset = layout.offsets.at(version) + (block * kPartitionStrides.at(version));
      append_values(items_.at(static_cast<size_t>(layout.item)), table.substr(offset, layout.width * layout.count),
                    layout.width);
    }
  }
  return {};
}

Status GpuMetrics::read_tagged(std::string_view table) {
  constexpr size_t kTagBytes = 8;
  if (table.size() < 8) {
    return fail("gpu_metrics 1.{} has no entry count", revision_);
  }
  uint64_t entries = little_endian(table.substr(4, 4));
  for (table.remove_prefix(8); entries > 0; --entries) {
    const uint64_t tag = little_endian(table.substr(0, kTagBytes));
    const size_t count = tag & 0x3FFU;
    const auto id = static_cast<int>((tag >> 10U) & 0x3FFU);
    const size_t type = (tag >> 20U) & 0xFU;
    const size_t width = size_t{1} << (type / 2);
    if (type > 7 || table.size() < kTagBytes + (count * width)) {
      return fail("gpu_metrics 1.{} has a malformed entry", revision_);
    }
    if (const auto* layout = std::ranges::find(kLayouts, id, &Layout::tag); layout != kLayouts.end()) {
      append_values(items_.at(static_cast<size_t>(layout->item)), table.substr(kTagBytes, count * width), width);
    }
    table.remove_prefix(kTagBytes + (count * width));
  }
  return {};
}

}  // namespace gpusleuth
