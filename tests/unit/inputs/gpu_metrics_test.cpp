#include "formats/system/gpu_metrics.hpp"

#include "support.hpp"

namespace gpusleuth {
namespace {

using enum GpuMetrics::Item;

// Written out here apart from the reader's table, so that a slip in either shows.
struct Version {
  unsigned revision;
  size_t size, hotspot, power, activity, energy, lanes, replays, written, gfx_clock, memory_clock;
};

constexpr std::array kVersions{
    Version{3, 120, 6, 22, 16, 24, 74, 0, 0, 54, 58},        Version{4, 288, 4, 10, 12, 24, 48, 88, 168, 240, 280},
    Version{5, 360, 4, 10, 12, 88, 112, 152, 240, 312, 352}, Version{6, 1664, 4, 10, 12, 16, 60, 104, 192, 264, 304},
    Version{7, 2208, 4, 10, 12, 24, 68, 112, 200, 296, 336}, Version{8, 3872, 4, 10, 12, 24, 68, 112, 200, 296, 336}};

TEST(GpuMetrics, ReadsEveryFixedVersion) {
  for (const Version& v : kVersions) {
    SCOPED_TRACE(v.revision);
    MetricsTable table(v.revision, v.size);
    table.put(v.hotspot, 2, 71)
        .put(v.hotspot + 2, 2, 55)
        .put(v.power, 2, 640)
        .put(v.activity, 2, 97)
        .put(v.activity + 2, 2, 33);
    table.put(v.energy, 8, 1ULL << 40U)
        .put(v.lanes, 2, 16)
        .put(v.lanes + 2, 2, 320)
        .put(v.gfx_clock, 2, 2100)
        .put(v.memory_clock, 2, 1300);
    if (v.revision > 3) {
      table.put(v.replays, 8, 9).put(v.written - 64, 8, 10).put(v.written + 56, 8, 11);
    }
    // The file can be longer than its header says.
    const GpuMetrics metrics = GpuMetrics::parse(table.bytes() + std::string(100, '\0')).value();
    EXPECT_EQ(metrics.first(hotspot_temp), 71);
    EXPECT_EQ(metrics.first(memory_temp), 55);
    EXPECT_EQ(metrics.first(edge_temp), std::nullopt);
    EXPECT_EQ(metrics.first(socket_power), 640);
    EXPECT_EQ(metrics.first(gfx_activity), 97);
    EXPECT_EQ(metrics.first(memory_activity), 33);
    EXPECT_EQ(metrics.first(energy), 1099511627776.0);
    EXPECT_EQ(metrics.first(pcie_lanes), 16);
    EXPECT_EQ(metrics.first(pcie_speed), 320);
    EXPECT_EQ(metrics.first(gfx_clock), 2100);
    EXPECT_EQ(metrics.first(memory_clock), 1300);
    if (v.revision > 3) {
      EXPECT_EQ(metrics.first(pcie_replays), 9);
      EXPECT_EQ(metrics.first(xgmi_read), 10);
      EXPECT_EQ(metrics.all(xgmi_written).at(7), 11);
      EXPECT_EQ(metrics.all(xgmi_written).at(6), std::nullopt);
    }
  }
}

TEST(GpuMetrics, FindsThePartitionBlocksAndResidencies) {
  for (const auto& [revision, size, counter, blocks, stride] :
       {std::array<size_t, 5>{6, 1664, 32, 312, 168}, {7, 2208, 40, 344, 232}, {8, 3872, 40, 344, 440}}) {
    MetricsTable table(static_cast<unsigned>(revision), size);
    table.put(counter, 4, 1000).put(counter + 8, 4, 11).put(counter + 12, 4, 12).put(counter + 20, 4, 14);
    table.put(blocks + (7 * stride) + 4, 4, 66);
    const GpuMetrics metrics = GpuMetrics::parse(table.bytes()).value();
    EXPECT_EQ(metrics.first(accumulation_counter), 1000);
    EXPECT_EQ(metrics.first(power_residency), 11);
    EXPECT_EQ(metrics.first(socket_thermal_residency), 12);
    EXPECT_EQ(metrics.first(hbm_thermal_residency), 14);
    EXPECT_EQ(metrics.all(die_busy).at((7 * 8) + 1), 66);
  }
}

TEST(GpuMetrics, TakesWidthsFromTheTagsAndSkipsUnknownOnes) {
  for (const unsigned revision : {9U, 12U}) {
    MetricsTable table(revision, 8);
    table.tagged(0, 2, {70}).tagged(999, 1, {1, 2, 3}).tagged(9, 8, {1ULL << 33U}).tagged(31, 2, {0xFFFF, 1, 0});
    const GpuMetrics metrics = GpuMetrics::parse(table.bytes()).value();
    EXPECT_EQ(metrics.first(hotspot_temp), 70);
    EXPECT_EQ(metrics.first(accumulation_counter), 8589934592.0);
    EXPECT_THAT(metrics.all(xgmi_link_state), testing::ElementsAre(std::nullopt, 1, 0));
  }
}

TEST(GpuMetrics, RefusesWhatItWouldMisread) {
  EXPECT_THAT(error_of(GpuMetrics::parse(MetricsTable(0, 264).put(2, 1, 3).bytes())),
              HasSubstr("3.0 is not supported"));
  EXPECT_THAT(error_of(GpuMetrics::parse(MetricsTable(0, 80).bytes())), HasSubstr("1.0 is not supported"));
  EXPECT_THAT(error_of(GpuMetrics::parse(MetricsTable(5, 300).bytes())), HasSubstr("300 bytes, not 360"));
  EXPECT_THAT(error_of(GpuMetrics::parse(MetricsTable(5, 360).bytes().substr(0, 99))), HasSubstr("cut off"));
  EXPECT_THAT(error_of(GpuMetrics::parse(MetricsTable(9, 8).tagged(0, 2, {1}).put(4, 4, 2).bytes())),
              HasSubstr("malformed"));
}

}  // namespace
}  // namespace gpusleuth
