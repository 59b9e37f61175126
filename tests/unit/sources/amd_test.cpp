#include <sys/stat.h>

#include "sources/amd/amd_backend.hpp"
#include "sources/amd/amd_counters.hpp"
#include "sources/amd/amd_topology.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

constexpr const char* kCard = "sys/class/drm/card1/device";

class Amd : public testing::Test {
 protected:
  Amd() { add_card(1, "0000:05:00.0"); }

  void add_card(int number, const std::string& address) const {
    tree.write(fmt::format("sys/class/drm/card{}/device/uevent", number),
               "DRIVER=amdgpu\nPCI_ID=1002:74A1\nPCI_SLOT_NAME=" + address + "\n");
  }

  void add_node(int number, unsigned location, unsigned target = 90402) const {
    tree.write(
        fmt::format("sys/class/kfd/kfd/topology/nodes/{}", number),
        {{"gpu_id", std::to_string(100 + number)},
         {"properties", fmt::format("simd_count 152\ngfx_target_version {}\nlocation_id {}\ndomain 0\nhive_id 255",
                                    target, location)}});
  }

  void set_table(const MetricsTable& table) const { tree.write(std::string(kCard) + "/gpu_metrics", table.bytes()); }

  GpuData read(Group group = Group::core) {
    if (!device) {
      EXPECT_TRUE(backend->inventory());
      device = backend->device(0);
      identity = device->open().value();
    }
    return device->read(group).value();
  }

  TempTree tree;
  std::unique_ptr<GpuBackend> backend = make_amd_backend(tree.root());
  std::unique_ptr<GpuDevice> device;
  GpuIdentity identity;
};

TEST_F(Amd, OrdersCardsByAddressAndIgnoresOthers) {
  add_card(0, "0000:c5:00.0");
  add_card(10, "0000:26:00.0");
  tree.write("sys/class/drm/card2/device/uevent", "DRIVER=ast\nPCI_SLOT_NAME=0000:01:00.0\n");
  tree.write("sys/class/drm/card3/device/uevent", "MODALIAS=platform:amdgpu_xcp_1\n");
  tree.write("sys/class/drm/card1-DP-1/device/uevent", "DRIVER=amdgpu\nPCI_SLOT_NAME=0000:77:00.0\n");
  std::vector<unsigned> buses;
  for (const AmdCard& card : find_amd_cards(tree.root())) {
    buses.push_back(card.pci.bus);
  }
  EXPECT_THAT(buses, testing::ElementsAre(0x05, 0x26, 0xc5));
}

TEST_F(Amd, NamesAGpuAsAmdsToolsDo) {
  tree.write(kCard, {{"unique_id", "aabb0123456789cd"}, {"product_name", ""}});
  add_node(2, 0x500, 90010);
  read();
  EXPECT_EQ(identity[Attribute::uuid], "aaff74a1-0000-1000-80bb-0123456789cd");
  EXPECT_EQ(identity[Attribute::model], "AMD Instinct MI300X");
  EXPECT_EQ(identity[Attribute::architecture], "gfx90a");
  EXPECT_EQ(identity[Attribute::xgmi_hive], "ff");
}

TEST_F(Amd, ReadsHwmonWhereThereIsNoTable) {
  tree.write(kCard, {{"hwmon/hwmon7/temp1_input", "41000"},
                     {"hwmon/hwmon7/temp2_input", "52000"},
                     {"hwmon/hwmon7/temp1_crit", "100000"},
                     {"hwmon/hwmon7/power1_average", "95500000"},
                     {"hwmon/hwmon7/power1_cap", "300000000"},
                     {"hwmon/hwmon7/freq1_input", "1700000000"},
                     {"pp_dpm_mclk", "0: 400Mhz\n1: 1200Mhz *\n2: 1600Mhz"},
                     {"gpu_busy_percent", "12"},
                     {"mem_info_vram_total", "4194304"},
                     {"mem_info_vram_used", "1048576"},
                     {"current_link_speed", "16.0 GT/s PCIe"},
                     {"current_link_width", "63"}});
  const GpuData data = read();
  EXPECT_EQ(data.readings.get(Field::gpu_temp), 41);
  EXPECT_EQ(value_of(data.samples, Metric::gpu_sensor_temperature, {"junction"}), 52);
  EXPECT_EQ(data.readings.get(Field::power), 95.5);
  EXPECT_EQ(data.readings.get(Field::sm_clock), 1700);
  EXPECT_EQ(data.readings.get(Field::memory_clock), 1200);
  EXPECT_EQ(data.readings.get(Field::gpu_util), 12);
  EXPECT_EQ(data.readings.get(Field::fb_free), 3);
  EXPECT_EQ(data.readings.get(Field::pcie_gen), 4);
  EXPECT_FALSE(data.readings.has(Field::pcie_width));
  const Readings limits = read(Group::limits).readings;
  EXPECT_EQ(limits.get(Field::power_limit), 300);
  EXPECT_EQ(limits.get(Field::slowdown_temp), 100);
  EXPECT_EQ(limits.get(Field::max_memory_clock), 1600);
}

TEST_F(Amd, AnMi300HasOnlyAJunctionSensor) {
  set_table(MetricsTable(7, 2208)
                .put(4, 2, 83)
                .put(10, 2, 740)
                .put(24, 8, uint64_t{65536} * 3)
                .put(266, 2, 1)
                .put(268, 2, 0));
  const GpuData data = read();
  EXPECT_EQ(data.readings.get(Field::gpu_temp), 83);
  EXPECT_EQ(data.readings.get(Field::power), 740);
  EXPECT_EQ(data.readings.get(Field::energy), 3000);
  EXPECT_EQ(count_of(data.samples, Metric::gpu_link_active), 2);
  EXPECT_EQ(value_of(data.samples, Metric::gpu_link_active, {"2"}), 0);
}

TEST_F(Amd, TheSecondDieOfAnMi250HasNoPower) {
  set_table(MetricsTable(3, 120).put(4, 2, 40).put(22, 2, 0).put(24, 8, 0));
  tree.write(kCard, {{"hwmon/hwmon1/power1_average", "0"}, {"hwmon/hwmon1/power1_cap", "0"}});
  EXPECT_FALSE(read().readings.has(Field::power));
  EXPECT_FALSE(read().readings.has(Field::energy));
  EXPECT_FALSE(read(Group::limits).readings.has(Field::power_limit));
}

TEST_F(Amd, SumsRasBlocksWithoutCountingAcaTwice) {
  tree.write(kCard, {{"ras/umc_err_count", "ue: 1\nce: 20\nde: 3"},
                     {"ras/aca_umc", "ue: 1\nce: 20\nde: 3"},
                     {"ras/aca_xgmi_wafl", "ue: 0\nce: 800\nde: 0"},
                     {"ras/gpu_vram_bad_pages",
                      "0x01 : 0x1000 : R\n0x02 : 0x1000 : R\n0x03 : 0x1000 : P\n0x04 : 0x1000 : F"}});
  const GpuData data = read(Group::errors);
  EXPECT_EQ(data.readings.get(Field::ecc_sbe_volatile), 820);
  EXPECT_EQ(data.readings.get(Field::ecc_dbe_volatile), 1);
  EXPECT_EQ(value_of(data.samples, Metric::gpu_ras_errors, {"umc", "deferred"}), 3);
  EXPECT_EQ(data.readings.get(Field::retired_dbe), 2);
  EXPECT_EQ(value_of(data.samples, Metric::gpu_bad_pages, {"failed"}), 1);
}

TEST_F(Amd, ARasSumNeverFallsBecauseABlockIsUnreadable) {
  tree.write(kCard, {{"ras/umc_err_count", "ue: 1\nce: 20"},
                     {"ras/gfx_err_count", "ue: 0\nce: 0"},
                     {"ras/hdp_err_count/unsupported", ""}});
  EXPECT_EQ(read(Group::errors).readings.get(Field::ecc_dbe_volatile), 1);
  for (const char* text : {"Query currently inaccessible", ""}) {
    tree.write(kCard, {{"ras/umc_err_count", text}});
    EXPECT_FALSE(read(Group::errors).readings.has(Field::ecc_dbe_volatile)) << text;
  }
}

TEST_F(Amd, NeverOpensTheFilesThatBlockOrClear) {
  // Opening a pipe without a writer would hang this test.
  for (const char* name : {"pcie_bw", "xgmi_error"}) {
    ASSERT_EQ(mkfifo((tree.root() / kCard).path(name).c_str(), 0600), 0);
  }
  for (const GroupPlan& plan : amd_groups()) {
    EXPECT_TRUE(read(plan.group).samples.empty());
  }
}

TEST_F(Amd, SplitsAPartitionedGpuAndItsProcesses) {
  tree.write(kCard, {{"current_compute_partition", "DPX"}, {"current_memory_partition", "NPS2"}});
  add_node(2, 0x500);
  add_node(3, 0x501);
  tree.write("sys/class/kfd/kfd/proc/4242", {{"vram_102", "0"}, {"vram_103", "8192"}});
  set_table(MetricsTable(6, 1664).put(312, 4, 10).put(316, 4, 20).put(480, 4, 90));
  GpuData data = read();
  ASSERT_EQ(data.instances.size(), 2);
  EXPECT_EQ(data.instances[1].profile, "dpx_nps2");
  EXPECT_EQ(data.instances[0].readings.get(Field::gpu_util), 15);
  EXPECT_EQ(data.instances[1].readings.get(Field::gpu_util), 90);

  set_table(MetricsTable(9, 8).tagged(40, 4, {10, 20, 30, 40, 50, 60, 70, 80}));
  data = read();
  EXPECT_EQ(data.instances[0].readings.get(Field::gpu_util), 25);
  EXPECT_EQ(data.instances[1].readings.get(Field::gpu_util), 65);

  const auto processes = read(Group::processes).processes.value();
  ASSERT_EQ(processes.size(), 1);
  EXPECT_EQ(processes[0].pid, 4242);
  EXPECT_EQ(processes[0].instance, 1);
  EXPECT_EQ(processes[0].memory_bytes, 8192);
}

TEST_F(Amd, PartitionsThatShareALocationAreNumberedByNode) {
  for (const int node : {9, 10, 11}) {
    add_node(node, 0x500);
  }
  const std::vector<AmdPartition> partitions = find_amd_cards(tree.root()).at(0).partitions;
  EXPECT_EQ(partitions.at(0).kfd_id, "109");
  EXPECT_EQ(partitions.at(2).id, 2);
}

TEST_F(Amd, AVirtualFunctionIsNoPartition) {
  add_card(2, "0000:05:00.1");
  add_node(2, 0x500);
  add_node(3, 0x501);
  EXPECT_EQ(find_amd_cards(tree.root()).size(), 2);
  EXPECT_TRUE(read().instances.empty());
}

TEST_F(Amd, ASleepingGpuIsUpAndLeftAsleep) {
  tree.write(kCard, {{"gpu_busy_percent", "0"}, {"mem_info_vram_total", "1048576"}, {"mem_info_vram_used", "0"}});
  read();
  tree.write(kCard, {{"power/runtime_status", "suspended"}});
  EXPECT_FALSE(read().readings.has(Field::gpu_util));
  EXPECT_EQ(read().readings.get(Field::fb_total), 1);
}

TEST_F(Amd, IsDownWhenItsSensorsFailOrItsFilesGo) {
  tree.write(kCard, {{"gpu_busy_percent", "99"}});
  read();
  // A folder in a file's place gives a read error, as a GPU in reset does.
  tree.remove(std::string(kCard) + "/gpu_busy_percent");
  tree.write(kCard, {{"gpu_busy_percent/broken", ""}});
  EXPECT_EQ(device->read(Group::core).error().state, GpuState::failing);
  tree.remove("sys/class/drm/card1");
  EXPECT_EQ(device->read(Group::core).error().state, GpuState::lost);
}

TEST(AmdCounters, TurnsResidencyIntoTimeAndBytesIntoRates) {
  AmdCounters counters;
  const auto update = [&](int second, uint64_t steps, uint64_t power, uint64_t written) {
    const auto table =
        MetricsTable(6, 1664).put(32, 4, steps).put(40, 4, power).put(44, 4, 0).put(128, 8, 0).put(200, 8, written);
    Readings readings;
    counters.update(GpuMetrics::parse(table.bytes()).value(), TimePoint(std::chrono::seconds(second)), readings);
    return readings;
  };
  constexpr uint64_t kNearWrap = 0xFFFFFFFFULL - 499;
  EXPECT_FALSE(update(1, kNearWrap, 100, 1000).has(Field::nvlink_bandwidth));
  const Readings wrapped = update(3, 1500, 600, 5000);
  EXPECT_EQ(wrapped.get(Field::power_violation), 0.5e9);
  EXPECT_EQ(wrapped.get(Field::thermal_violation), 0);
  EXPECT_EQ(wrapped.get(Field::nvlink_tx_bytes), 2000 * 1024);
  EXPECT_EQ(wrapped.get(Field::nvlink_bandwidth), 2);
  const Readings after_reset = update(4, 10, 10, 0);
  EXPECT_EQ(after_reset.get(Field::power_violation), 0.5e9);
  EXPECT_FALSE(after_reset.has(Field::nvlink_tx_bytes));
}

}  // namespace
}  // namespace gpusleuth
