#include <cstdlib>
#include <thread>

#include "sources/nvidia/nvidia_backend.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

class Nvidia : public testing::Test {
 protected:
  void play(std::string_view scenario) {
    // A name of its own each time, because a file's time is too coarse to tell two quick writes apart.
    const std::string name = fmt::format("scenario{}.json", ++scenarios_);
    tree.write(name, scenario);
    setenv("FAKE_NVML_SCENARIO", tree.root().path(name).c_str(), 1);
  }

  GpuDevice& open(std::string_view gpu) {
    play(fmt::format(R"({{"gpus": [{}]}})", gpu));
    EXPECT_TRUE(backend->inventory());
    device = backend->device(0);
    identity = device->open().value();
    return *device;
  }

  // Twice, for the fields that are rates.
  Readings read_all() {
    Readings readings;
    EXPECT_TRUE(device->read(Group::core) && device->read(Group::profile));
    std::this_thread::sleep_for(120ms);
    for (const GroupPlan& plan : nvidia_groups()) {
      readings.fill_from(device->read(plan.group).value().readings);
    }
    return readings;
  }

  TempTree tree;
  std::unique_ptr<GpuBackend> backend = make_nvidia_backend(tree.root(), FAKE_NVML_LIBRARY);
  std::unique_ptr<GpuDevice> device;
  GpuIdentity identity;

 private:
  int scenarios_ = 0;
};

TEST_F(Nvidia, IdentifiesAGpu) {
  open("{}");
  EXPECT_EQ(identity[Attribute::uuid], "GPU-fake-0");
  EXPECT_EQ(identity[Attribute::pci_bus_id], "00000000:1A:00.0");
  EXPECT_EQ(identity[Attribute::brand], "NVIDIA");
  EXPECT_EQ(identity[Attribute::architecture], "sm_90");
  EXPECT_EQ(identity[Attribute::inforom_ecc_version], "7.16");
  EXPECT_TRUE(identity.profiles_itself);
}

TEST_F(Nvidia, SparesTheMigCallAndStillSeesMigModeAtTheNextRead) {
  open("{}");
  ASSERT_EQ(device->read(Group::core).value().readings.get(Field::mig_mode), 0);
  // The call would fail now, and leave the field out.
  play(R"({"gpus": [{"state": 3, "only_in": "nvmlDeviceGetMigMode"}]})");
  EXPECT_EQ(device->read(Group::core).value().readings.get(Field::mig_mode), 0);

  play(R"({"gpus": [{"mig": [{"slot": 0, "id": 2, "name": "Fake MIG 3g.40gb"}]}]})");
  const GpuData split = device->read(Group::core).value();
  EXPECT_EQ(split.readings.get(Field::mig_mode), 1);
  EXPECT_EQ(split.instances.size(), 1);
}

TEST_F(Nvidia, KeepsReadingRetiredPagesOnAGpuThatHasThem) {
  open(R"({"fields": {"RETIRED_DBE": 1}})");
  EXPECT_EQ(device->read(Group::errors).value().readings.get(Field::retired_dbe), 1);
  play(R"({"gpus": [{"fields": {"RETIRED_DBE": 2}}]})");
  EXPECT_EQ(device->read(Group::errors).value().readings.get(Field::retired_dbe), 2);
}

TEST_F(Nvidia, ReadsEveryFieldOfAHopperInDcgmsUnits) {
  using enum Field;
  open("{}");
  const Readings readings = read_all();
  // clang-format off
  const std::map<Field, double> expected{
      {gpu_count, 1}, {cuda_driver_version, 13000}, {minor_number, 1}, {mig_mode, 0},
      {bar1_total, 131072}, {bar1_used, 9}, {bar1_free, 131063},
      {sm_clock, 1980}, {memory_clock, 2619}, {video_clock, 1755}, {clock_events, 4}, {max_sm_clock, 1995}, {max_memory_clock, 2620},
      {memory_temp, 68}, {gpu_temp, 61}, {memory_max_temp, 95}, {gpu_max_temp, 87}, {slowdown_temp, 89}, {shutdown_temp, 92},
      {power, 312.45}, {energy, 987654321}, {power_instant, 320.125}, {power_limit, 650}, {power_limit_min, 200},
      {power_limit_max, 700}, {power_limit_default, 690}, {power_limit_enforced, 640}, {pstate, 0},
      {pcie_tx_throughput, 20 * 1024}, {pcie_rx_throughput, 2100 * 1024}, {pcie_replays, 7},
      {gpu_util, 87}, {memory_util, 43}, {encoder_util, 3}, {decoder_util, 5},
      {pcie_max_gen, 5}, {pcie_max_width, 16}, {pcie_gen, 4}, {pcie_width, 8},
      {power_violation, 74e9}, {thermal_violation, 75e6}, {sync_boost_violation, 76}, {board_limit_violation, 77},
      {low_util_violation, 78}, {reliability_violation, 79},
      {fb_total, 81559}, {fb_used, 40960.00390625}, {fb_free, 40047.99609375}, {fb_reserved, 551},
      {fb_used_ratio, 40960.00390625 / (81559 - 551)},
      {ecc_enabled, 1}, {ecc_sbe_volatile, 11}, {ecc_dbe_volatile, 0}, {ecc_sbe_aggregate, 13}, {ecc_dbe_aggregate, 2},
      {remapped_uncorrectable, 1}, {remapped_correctable, 3}, {remap_failed, 0}, {remap_pending, 0},
      {nvlink_dl_crc_errors, 3 * 18}, {nvlink_dl_recoveries, 0}, {nvlink_dl_replays, 18}, {vgpu_license, 0},
      {graphics_active, 0.86}, {sm_active, 0.72}, {sm_occupancy, 0.31}, {tensor_active, 0.55}, {dram_active, 0.38},
      {fp64_active, 0.06}, {fp32_active, 0.12}, {fp16_active, 0.09}, {imma_active, 0.02}, {hmma_active, 0.52},
      {dfma_active, 0.01}, {integer_active, 0.04},
      {pcie_tx_bytes, 20 * kBytesPerMib}, {pcie_rx_bytes, 2100 * kBytesPerMib},
      {nvlink_tx_bytes, 2930 * kBytesPerMib}, {nvlink_rx_bytes, 977 * kBytesPerMib}};
  // clang-format on
  for (const FieldInfo& field : kFields) {
    if (const auto found = expected.find(field.field); found != expected.end()) {
      EXPECT_DOUBLE_EQ(readings.get(field.field).value_or(-1), found->second) << field.name;
    } else if (field.field != nvlink_bandwidth) {
      EXPECT_FALSE(readings.has(field.field)) << field.name;
    }
  }
  EXPECT_NEAR(*readings.get(nvlink_bandwidth), 4000, 1000);
}

TEST_F(Nvidia, AnOlderGpuStillGivesPcieAndNvlinkTraffic) {
  open(R"({"model": "a100", "fields": {"RETIRED_SBE": 4, "RETIRED_DBE": 5, "RETIRED_PENDING": 1}})");
  const Readings readings = read_all();
  EXPECT_FALSE(identity.profiles_itself);
  EXPECT_FALSE(readings.has(Field::sm_active));
  EXPECT_EQ(readings.get(Field::pcie_tx_bytes), 2000 * 1024);
  EXPECT_EQ(readings.get(Field::pcie_rx_bytes), 3000 * 1024);
  EXPECT_NEAR(*readings.get(Field::nvlink_tx_bytes), 3e6 * 1024, 1e9);
  EXPECT_NEAR(*readings.get(Field::nvlink_rx_bytes), 1e6 * 1024, 3e8);
  EXPECT_EQ(readings.get(Field::nvlink_flit_crc_errors), 38);
  EXPECT_EQ(readings.get(Field::nvlink_data_crc_errors), 45);
  EXPECT_EQ(readings.get(Field::nvlink_replay_errors), 52);
  EXPECT_EQ(readings.get(Field::retired_sbe), 4);
  EXPECT_EQ(readings.get(Field::retired_dbe), 5);
  EXPECT_EQ(readings.get(Field::retired_pending), 1);
}

TEST_F(Nvidia, WhatIsUnsupportedOrImplausibleIsAbsentNotZero) {
  open(R"({"model": "geforce", "values": {"temperature": 511, "pstate": 32, "memory_total": null}})");
  const Readings readings = read_all();
  for (const Field field :
       {Field::memory_temp, Field::gpu_temp, Field::pstate, Field::ecc_dbe_volatile, Field::remap_failed,
        Field::nvlink_bandwidth, Field::fb_total, Field::fb_used, Field::mig_mode}) {
    EXPECT_FALSE(readings.has(field)) << info(field).name;
  }
  EXPECT_EQ(readings.get(Field::fan_speed), 44);
}

TEST_F(Nvidia, FallsBackOnTheCallsOfOlderDrivers) {
  open(
      R"({"fields": null, "state": 25, "only_in": "nvmlDeviceGetMemoryInfo_v2", "values": {"energy": 9, "vgpu_supported": 1,
           "corrected_volatile": 1, "uncorrected_aggregate": 4, "remap_failed": 1}})");
  const Readings readings = read_all();
  EXPECT_EQ(readings.get(Field::energy), 9);
  EXPECT_EQ(readings.get(Field::ecc_sbe_volatile), 1);
  EXPECT_EQ(readings.get(Field::ecc_dbe_aggregate), 4);
  EXPECT_EQ(readings.get(Field::remapped_uncorrectable), 6);
  EXPECT_EQ(readings.get(Field::remap_failed), 1);
  EXPECT_EQ(readings.get(Field::fb_total), 81559);
  EXPECT_FALSE(readings.has(Field::fb_reserved));
  EXPECT_EQ(readings.get(Field::vgpu_license), 1);
  EXPECT_DOUBLE_EQ(*readings.get(Field::nvlink_bandwidth), (2930 + 977) * 1.024);
}

TEST_F(Nvidia, FindsMigInstancesAtSparseIndexes) {
  open(R"({"mig": [
      {"slot": 0, "id": 1, "name": "Fake MIG 1c.3g.40gb", "values": {"memory_total": 4194304, "memory_used": 1048576},
       "gpm": {"SM_UTIL": 50}, "processes": [{"pid": 7, "memory": 100}]},
      {"slot": 1, "id": 1, "name": "Fake MIG 2c.3g.40gb", "processes": [{"pid": 7, "memory": 20}]},
      {"slot": 5, "id": 9, "name": "Fake MIG 1g.10gb+me"},
      {"slot": 6, "id": 3, "name": "Fake"}]})");
  read_all();
  const GpuData core = device->read(Group::core).value();
  ASSERT_EQ(core.instances.size(), 3);
  EXPECT_EQ(core.instances[0].profile, "1g.10gb+me");
  EXPECT_EQ(core.instances[1].profile, "2g.10gb");
  EXPECT_EQ(core.instances[2].profile, "3g.40gb");
  EXPECT_EQ(core.instances[2].entity, 2);
  EXPECT_EQ(core.instances[2].readings.get(Field::fb_used), 1);
  EXPECT_FALSE(core.readings.has(Field::gpu_util));
  EXPECT_EQ(device->read(Group::profile)->instances[2].readings.get(Field::sm_active), 0.5);
  const auto processes = device->read(Group::processes)->processes.value();
  ASSERT_EQ(processes.size(), 1);
  EXPECT_EQ(processes[0].instance, 1);
  EXPECT_EQ(processes[0].memory_bytes, 120);
}

TEST_F(Nvidia, ListsEachProcessOnce) {
  std::string many;
  for (int pid = 100; pid < 200; ++pid) {
    many += fmt::format(R"(, {{"pid": {}}})", pid);
  }
  open(R"({"processes": [{"pid": 5, "memory": 4096, "sm": 80, "graphics": true})" + many + "]}");
  EXPECT_EQ(device->read(Group::processes)->processes.value().size(), 101);
  const auto processes = device->read(Group::process_load)->processes.value();
  ASSERT_EQ(processes.size(), 101);
  EXPECT_EQ(processes[0].memory_bytes, 4096);
  EXPECT_THAT(*processes[0].utilization, testing::ElementsAre(0.8, 0.4, 0, 0));
  EXPECT_EQ(processes[1].memory_bytes, std::nullopt);
  EXPECT_EQ(processes[1].utilization->at(0), 0);
}

TEST_F(Nvidia, ReportsEachLink) {
  open(R"({"values": {"nvlink_down": 4}})");
  const Samples samples = device->read(Group::links)->samples;
  EXPECT_EQ(count_of(samples, Metric::gpu_link_active), 18);
  EXPECT_EQ(value_of(samples, Metric::gpu_link_active, {"4"}), 0);
  EXPECT_EQ(value_of(samples, Metric::gpu_link_active, {"5"}), 1);
}

TEST_F(Nvidia, OneFailingSensorIsNoFaultOfTheGpu) {
  open(R"({"state": 999, "only_in": "nvmlDeviceGetPowerUsage"})");
  const auto data = device->read(Group::core);
  ASSERT_TRUE(data);
  EXPECT_FALSE(data->readings.has(Field::power));
}

TEST_F(Nvidia, TellsTheWaysInWhichAGpuFails) {
  open("{}");
  for (const auto& [state, expected] : {std::pair("999", GpuState::failing), std::pair("16", GpuState::reset_required),
                                        std::pair("\"lost\"", GpuState::lost)}) {
    play(fmt::format(R"({{"gpus": [{{"state": {}}}]}})", state));
    const auto data = device->read(Group::core);
    ASSERT_FALSE(data) << state;
    EXPECT_EQ(data.error().state, expected);
  }
}

TEST_F(Nvidia, AGpuThatWeMayNotOpenIsNotDown) {
  play(R"({"gpus": [{"state": 4}]})");
  ASSERT_TRUE(backend->inventory());
  EXPECT_EQ(backend->device(0)->open().error().state, GpuState::unknown);
}

TEST_F(Nvidia, AGpuThatWeMayNoLongerReadIsNeitherUpNorDown) {
  open("{}");
  play(R"({"gpus": [{"state": 17}]})");
  EXPECT_EQ(device->read(Group::core).error().state, GpuState::unknown);
}

TEST_F(Nvidia, AnUnloadedDriverIsNoErrorOnANodeWithoutGpus) {
  play(R"({"gpus": [], "init_error": 9})");
  EXPECT_NE(backend->inventory().error().code, ENOENT);
  tree.write("sys/bus/pci/devices/0000:00:00.0", {{"vendor", "0x8086"}, {"class", "0x060000"}});
  EXPECT_EQ(backend->inventory().error().code, ENOENT);
}

TEST_F(Nvidia, DeliversEachXidOnce) {
  open(R"({"xids": [{"code": 13}]})");
  play(R"({"gpus": [{"xids": [{"code": 13}, {"code": 48}, {"code": 48, "instance": 2}]}]})");
  const auto events = backend->events();
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0].code, 48);
  EXPECT_EQ(events[0].pci, identity.pci);
  EXPECT_EQ(events[0].instance, std::nullopt);
  EXPECT_EQ(events[1].instance, 2);
  EXPECT_TRUE(backend->events().empty());
}

TEST_F(Nvidia, TellsOfAGpuThatTheDriverHasGivenUp) {
  open("{}");
  play(R"({"gpus": [{"xids": [{"unavailable": true}, {"unavailable": true, "code": 119}]}]})");
  const auto events = backend->events();
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0].kind, EventKind::nvidia_driver);
  EXPECT_EQ(events[0].detail, "unavailable");
  EXPECT_EQ(events[0].pci, identity.pci);
  EXPECT_EQ(events[1].kind, EventKind::xid);
  EXPECT_EQ(events[1].code, 119);
}

TEST_F(Nvidia, ADriverWithoutThatEventStillDeliversXids) {
  open(R"({"values": {"event_types": 8}})");
  EXPECT_TRUE(identity.reports_events);
  play(R"({"gpus": [{"xids": [{"code": 48}]}]})");
  EXPECT_EQ(backend->events().size(), 1);
}

TEST_F(Nvidia, ReadsConstantsOnceAndLimitsEachTime) {
  GpuDevice& gpu = open(R"({"state": 10, "only_in": "nvmlDeviceGetMaxClockInfo"})");
  const auto limits = [&] { return gpu.read(Group::limits).value().readings; };
  EXPECT_FALSE(limits().has(Field::max_sm_clock));
  play(R"({"gpus": [{}]})");
  EXPECT_EQ(limits().get(Field::max_sm_clock), 1995);
  play(R"({"gpus": [{"values": {"max_sm_clock": 1, "power_limit": 300000}}]})");
  EXPECT_EQ(limits().get(Field::max_sm_clock), 1995);
  EXPECT_EQ(limits().get(Field::power_limit), 300);
  ASSERT_TRUE(gpu.open());
  EXPECT_EQ(limits().get(Field::max_sm_clock), 1);
}

TEST_F(Nvidia, GpmSamplesThatAreTooCloseGiveNoZeros) {
  GpuDevice& gpu = open("{}");
  EXPECT_FALSE(gpu.read(Group::profile)->readings.has(Field::sm_active));
  std::this_thread::sleep_for(120ms);
  for (int read = 0; read < 5; ++read) {
    EXPECT_EQ(gpu.read(Group::profile)->readings.get(Field::sm_active), 0.72);
    EXPECT_FALSE(gpu.read(Group::pcie_traffic)->readings.has(Field::pcie_rx_bytes));
    std::this_thread::sleep_for(40ms);
  }
}

TEST_F(Nvidia, AsksAgainForPeerAccessUntilFabricManagerHasFinished) {
  const auto answer = [&](int links, int status) {
    play(fmt::format(R"({{"gpus": [{{"values": {{"nvlinks": {}, "p2p_read_status": {}}}}}, {{}}]}})", links, status));
  };
  answer(18, 5);
  ASSERT_TRUE(backend->inventory());
  device = backend->device(0);
  const auto peer = backend->device(1);
  ASSERT_TRUE(device->open() && peer->open());
  const auto denied = [&] { return value_of(device->read(Group::links)->samples, Metric::gpu_peers_without_p2p); };
  EXPECT_EQ(denied(), 1);
  answer(18, 0);
  EXPECT_EQ(denied(), 1) << "the peer has not answered, and may hang";
  ASSERT_TRUE(peer->read(Group::core));
  answer(0, 0);
  EXPECT_EQ(denied(), 1) << "without NVLink, Fabric Manager changes nothing";
  answer(18, 0);
  EXPECT_EQ(denied(), 0);
}

TEST_F(Nvidia, ReadsTheFabricsHealthFromDriversOfEveryAge) {
  open("{}");
  const auto health = [&](std::string_view values) {
    play(fmt::format(R"({{"gpus": [{{"values": {{"fabric_state": 3, {}}}}}]}})", values));
    const Samples samples = device->read(Group::links)->samples;
    EXPECT_TRUE(value_of(samples, Metric::gpu_fabric_ready)) << values;
    return value_of(samples, Metric::gpu_fabric_health);
  };
  EXPECT_EQ(health(R"("fabric_health_summary": 1, "fabric_health_mask": 426)"), 0);
  EXPECT_EQ(health(R"("fabric_health_summary": 3)"), 1);
  EXPECT_EQ(health(R"("fabric_health_summary": 2)"), 2);
  EXPECT_EQ(health(R"("fabric_health_summary": 2, "fabric_state": 2)"), std::nullopt);
  EXPECT_EQ(health(R"("fabric_version": 2, "fabric_health_mask": 170)"), 0);
  EXPECT_EQ(health(R"("fabric_version": 2, "fabric_health_mask": 166)"), 0) << "a route is being recovered";
  EXPECT_EQ(health(R"("fabric_version": 2, "fabric_health_mask": 169)"), 1);
  EXPECT_EQ(health(R"("fabric_version": 2, "fabric_health_mask": 154)"), 2);
  EXPECT_EQ(health(R"("fabric_version": 2, "fabric_health_mask": 1194)"), 2) << "it has no partition";
  EXPECT_EQ(health(R"("fabric_version": 2)"), std::nullopt);
  EXPECT_EQ(health(R"("fabric_version": 1, "fabric_health_mask": 169)"), std::nullopt);
}

TEST_F(Nvidia, ReadsTheDriversFlagsForMemoryAndInforom) {
  const auto flags = [&](std::string_view gpu) {
    const Samples samples = open(gpu).read(Group::health)->samples;
    return std::array{value_of(samples, Metric::gpu_sram_limit_exceeded),
                      value_of(samples, Metric::gpu_memory_unrepairable),
                      value_of(samples, Metric::gpu_inforom_corrupt)};
  };
  using testing::ElementsAre;
  EXPECT_THAT(flags("{}"), ElementsAre(0, 0, 0));
  EXPECT_THAT(flags(R"({"values": {"sram_limit_exceeded": 1}})"), ElementsAre(1, 0, 0));
  EXPECT_THAT(flags(R"({"values": {"memory_unrepairable": 1, "inforom_corrupt": 1}})"), ElementsAre(0, 1, 1));
  EXPECT_THAT(flags(R"({"state": 4, "only_in": "nvmlDeviceGetSramEccErrorStatus"})"), ElementsAre(std::nullopt, 0, 0));
  EXPECT_THAT(flags(R"({"state": 999, "only_in": "nvmlDeviceValidateInforom"})"), ElementsAre(0, 0, std::nullopt));
}

TEST_F(Nvidia, SaysWhyTheDriverDoesNotStart) {
  play(R"({"gpus": [], "init_error": 18})");
  EXPECT_THAT(error_of(backend->inventory()), HasSubstr("differ in version"));
  for (const auto& [theirs, ours] :
       {std::pair(18, source_errors::kVersionMismatch), std::pair(9, source_errors::kNotLoaded),
        std::pair(4, source_errors::kNoAccess), std::pair(17, source_errors::kNoAccess), std::pair(999, 0)}) {
    play(fmt::format(R"({{"gpus": [], "init_error": {}}})", theirs));
    EXPECT_EQ(backend->inventory().error().code, ours) << theirs;
  }
}

TEST_F(Nvidia, AMissingLibraryIsAnErrorOnlyWhereAGpuWaitsForIt) {
  const auto code = [&] { return make_nvidia_backend(tree.root(), "libno-such-nvml.so")->inventory().error().code; };
  EXPECT_EQ(code(), ENOENT);
  tree.write("sys/bus/pci/devices/0000:1a:00.0",
             {{"vendor", "0x10de"}, {"class", "0x030200"}, {"uevent", "DRIVER=vfio-pci"}});
  EXPECT_EQ(code(), ENOENT);
  tree.write("sys/bus/pci/devices/0000:1a:00.0/uevent", "PCI_CLASS=30200\n");
  EXPECT_NE(code(), ENOENT);
}

TEST_F(Nvidia, ASumOverLinksIsAbsentWhileTheyCannotBeListed) {
  GpuDevice& gpu = open("{}");
  EXPECT_EQ(gpu.read(Group::links).value().readings.get(Field::nvlink_dl_crc_errors), 3 * 18);
  play(R"({"gpus": [{"state": 10, "only_in": "nvmlDeviceGetNvLinkState"}]})");
  EXPECT_EQ(gpu.read(Group::links).value().readings.get(Field::nvlink_dl_crc_errors), std::nullopt);
}

}  // namespace
}  // namespace gpusleuth
