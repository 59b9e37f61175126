// The values that each reader must get right, beyond what a rule shows.

#include "base/strings/timestamp.hpp"
#include "doctor_support.hpp"
#include "formats/paste/log_prefix.hpp"
#include "formats/paste/reader.hpp"

namespace gpusleuth {
namespace {

using testing::ElementsAre;

TEST(LogPrefix, GivesTheHostAndTheTimeOfEachStyle) {
  setenv("TZ", "UTC", 1);
  tzset();
  const auto read = [](std::string_view prefix) {
    const std::string line = fmt::format("{}NVRM: text", prefix);
    const paste::LogPrefix found = paste::parse_log_prefix(line, kNow);
    EXPECT_EQ(found.message, "NVRM: text") << prefix;
    EXPECT_TRUE(found.is_kernel) << prefix;
    return fmt::format("{}|{}|{}", found.host, found.moment.time ? rfc3339(*found.moment.time) : "",
                       found.moment.uptime.value_or(0));
  };
  EXPECT_EQ(read("[  12.500000] "), "||12.5");
  EXPECT_EQ(read("6,3,12500000,-;"), "||12.5");
  EXPECT_EQ(read("[Sun Feb  2 16:24:18 2025] "), "|2025-02-02T16:24:18Z|0");
  EXPECT_EQ(read("kern  :warn  : 2025-01-21T02:21:33,498559+01:00 "), "|2025-01-21T01:21:33Z|0");
  EXPECT_EQ(read("2025-07-14T07:39:14-0330 n1 kernel: "), "n1|2025-07-14T11:09:14Z|0");
  EXPECT_EQ(read("Dec 30 23:00:00 n1 kernel: [ 12.500000] "), "n1|2025-12-30T23:00:00Z|12.5");
  EXPECT_EQ(read("Feb 29 23:00:00 n1 kernel: "), "n1|2024-02-29T23:00:00Z|0");
  EXPECT_EQ(read("mars 30 23:00:00 n1 kernel: "), "n1||0");
  EXPECT_EQ(read("Mon 2025-07-14 07:39:14 UTC n1 kernel: "), "n1|2025-07-14T07:39:14Z|0");
  EXPECT_EQ(read("[   12.500000] n1 kernel: "), "n1||12.5");
  EXPECT_EQ(read("[  +0.000004] "), "||0");
}

TEST(KernelLogPaste, CountsAnEventOnceThatTwoLogsTellAndTwiceOnTwoDays) {
  const std::string xid = "NVRM: Xid (PCI:0000:17:00): 79, gone\n";
  const auto count = [](const std::string& text) { return facts_in(text).events.at(0).count; };
  EXPECT_EQ(count("/var/log/kern.log:\nMar  3 10:00:01 n1 kernel: " + xid + "$ dmesg\n[ 5.000000] " + xid), 1);
  EXPECT_EQ(count("/var/log/kern.log.1:\nMar  3 10:00:01 n1 kernel: " + xid +
                  "/var/log/kern.log:\nMar  9 10:00:01 n1 kernel: " + xid),
            2);
}

TEST(KernelLogPaste, SinceLeavesOutEarlierLinesAndSaysWhatItCannotJudge) {
  paste::Reader reader("log", kNow, parse_timestamp("2025-06-01T00:00Z"));
  ASSERT_TRUE(
      reader.feed("2025-05-01T00:00:00+00:00 n1 kernel: NVRM: Xid (PCI:0000:17:00): 79, old\n"
                  "2025-07-01T00:00:00+00:00 n1 kernel: NVRM: Xid (PCI:0000:17:00): 48, new\n"
                  "[ 5.000000] NVRM: Xid (PCI:0000:17:00): 62, undated\n"));
  const paste::ParsedFile parsed = reader.finish();
  EXPECT_THAT(parsed.hosts.at("n1").events, testing::UnorderedElementsAre(testing::Field(&RepeatedEvent::code, 48),
                                                                          testing::Field(&RepeatedEvent::code, 62)));
  EXPECT_THAT(parsed.input.notes, ElementsAre(HasSubstr("without a date")));
}

TEST(KernelLogPaste, FindsAnXidAtEveryPlaceInALongLog) {
  for (size_t padding = 0; padding < 40; ++padding) {
    const Facts facts =
        facts_in(fmt::format("[ 1.000000] nvidia: loaded\n[ 2.000000] noise\n[ 3.000000] {:{}}Xid (PCI:0000:17:00): "
                             "48, x\n[ 4.000000] noise\n",
                             "", padding));
    ASSERT_EQ(facts.events.size(), 1U) << padding;
    EXPECT_EQ(facts.events[0].evidence.at(0).line, 3U);
  }
}

TEST(KernelLogPaste, GivesAnAmdFaultItsProcessAndItsErrorsCount) {
  const RepeatedEvent fault = facts_in(paste_of("an AMD page fault")).events.at(0);
  EXPECT_EQ(std::pair(fault.process, fault.pid), std::pair(std::string("infer"), std::optional(412U)));
  EXPECT_EQ(facts_in(paste_of("many xGMI errors")).events.at(0).count, 640);
}

TEST(SmiPaste, ReadsTheTablesValues) {
  const Facts facts = facts_in(paste_of("two sound GPUs"));
  const GpuFacts& gpu = facts.gpus.at(0);
  EXPECT_EQ(value_of(facts.driver_version), "560.35.03");
  EXPECT_EQ(value_of(facts.driver_cuda), "12.6");
  EXPECT_EQ(gpu.subject().to_text() + gpu.model, "GPU 0 (0000:21:00.0)NVIDIA L40S");
  EXPECT_THAT((std::array{gpu.get(Field::gpu_temp), gpu.get(Field::power), gpu.get(Field::power_limit),
                          gpu.get(Field::fb_used), gpu.get(Field::gpu_util)}),
              ElementsAre(84, 340, 350, 40000, 99));
}

TEST(SmiPaste, JoinsWhatSeveralCommandsSayOfOneGpu) {
  const Facts facts = facts_in(
      "GPU 0: NVIDIA A30 (UUID: GPU-x)\n  MIG 1g.6gb Device 0: (UUID: MIG-y)\n$ dmesg\n"
      "[ 1.000000] NVRM: GPU at PCI:0000:21:00: GPU-00000000-0000-0000-0000-00000000000x\n" +
      std::string("$ nvidia-smi -q\nAttached GPUs : 1\nGPU 00000000:21:00.0\n    GPU UUID : GPU-x\n"));
  ASSERT_EQ(facts.gpus.size(), 1U);
  EXPECT_EQ(facts.gpus[0].subject().to_text(), "GPU 0 (0000:21:00.0)");
  EXPECT_EQ(facts.gpus[0].get(GpuDetail::instances), 1);
}

TEST(SmiPaste, KeepsAMigDevicesErrorsAndAGreppedNeighboursApart) {
  const Facts mig = facts_in(
      "GPU 00000000:21:00.0\n MIG Device\n  FB Memory Usage\n   Total : 5000 MiB\n Accounting Mode : Disabled\n FB "
      "Memory Usage\n  Total : 40000 MiB\n");
  EXPECT_EQ(mig.gpus.at(0).get(Field::fb_total), 40000);
  EXPECT_EQ(judge(paste_of("a remap that failed, through grep")).findings.at(0).subject.gpu, 1U);
}

TEST(AmdPaste, CountsASocketOnceHoweverItIsPartitioned) {
  const Facts facts = facts_in(
      "0  2  0x74a1,  100  40.0°C  130.0W  NPS1, DPX, 0  95Mhz  900Mhz  0%  auto  750.0W  0%  0%\n"
      "1  3  0x74a1,  101  40.0°C  130.0W  NPS1, DPX, 1  95Mhz  900Mhz  0%  auto  750.0W  0%  0%\n"
      "2    33.0c  41.0W   800Mhz  1600Mhz  0%   auto  300.0W    7%   12%\n");
  ASSERT_EQ(facts.gpus.size(), 2U);
  EXPECT_EQ(facts.gpus[0].model, "AMD Instinct MI300X");
  EXPECT_EQ(facts.gpus[0].get(GpuDetail::instances), 2);
  const GpuFacts& old = facts.gpus[1];
  EXPECT_THAT((std::array{old.get(Field::gpu_temp), old.get(Field::power), old.get(Field::sm_clock),
                          old.get(Field::power_limit), old.get(Field::gpu_util)}),
              ElementsAre(33, 41, 800, 300, 12));
}

TEST(LspciPaste, TakesParentsFromATree) {
  const Report report = judge(R"(-+-[0000:00]-+-00.0  Intel Corporation Device 09a2
 |           \-1f.0  Intel Corporation Device 1b81
 \-[0000:10]-+-01.0-[11-14]----00.0-[12-14]--+-00.0-[13]--+-00.0  NVIDIA Corporation GA100 [A100 SXM4 80GB]
             |                               |            \-00.1  NVIDIA Corporation Audio
             |                               \-01.0-[14]----00.0  Mellanox Technologies MT28908 Family [ConnectX-6]
             \-03.0-[15]----00.0  NVIDIA Corporation GA100 [A100 SXM4 80GB]
)");
  const Matrix matrix = report.hosts.at(0).facts.topology.value_or(Matrix());
  EXPECT_THAT(matrix.columns, ElementsAre("GPU0", "GPU1", "0000:14:00.0"));
  EXPECT_THAT(matrix.rows.at(0).cells, ElementsAre("X", "PHB", "PIX"));
}

TEST(TopologyPaste, NamesItsNics) {
  const Matrix matrix =
      facts_in(paste_of("a NIC for each socket") + "NIC Legend:\n  NIC0: mlx5_7\n").topology.value_or(Matrix());
  EXPECT_EQ(matrix.columns.at(4), "mlx5_7");
  EXPECT_EQ(matrix.rows.at(2).numa_node, "1");
}

TEST(NcclTestsPaste, InfersRanksAndCollectiveFromTheTwoBandwidths) {
  const CollectiveTest test =
      facts_in("  1073741824  268435456  float  sum  11185  96.00  180.00  2e-07  11185  96.00  181.00  2e-07\n")
          .collective_tests.at(0);
  EXPECT_EQ(test.collective, "all_reduce");
  EXPECT_EQ(test.ranks, 16U);
  EXPECT_EQ(test.rows.at(0).busbw, 181);
  EXPECT_FALSE(test.wrong);
}

TEST(NcclTestsPaste, JoinsARowThatTheLogHasTorn) {
  const Facts facts = facts_in(
      "  1073741824  268435456  float  sum  -1n1:5:6 [0] NCCL INFO Channel 00 : 0[0] -> 1[1] via P2P/IPC\n"
      "    10737  100.00  175.00  0  10737  100.00  175.00  0\n");
  EXPECT_EQ(facts.collective_tests.at(0).rows.at(0).busbw, 175);
  EXPECT_EQ(facts.nccl_logs.at(0).transports.at("P2P").count, 1);
}

TEST(PerftestPaste, TakesMegabytesAsMebibytes) {
  const RdmaTest test =
      facts_in(
          "RDMA_Write Bidirectional BW Test\n #bytes #iterations BW peak[MB/sec] BW average[MB/sec] MsgRate[Mpps]\n"
          " 65536 5000 0.00 23000.00 0.3\n")
          .rdma_tests.at(0);
  EXPECT_NEAR(value_of(test.best).value_or(0), 192.9, 0.05);
  EXPECT_TRUE(test.bidirectional);
}

TEST(PortsPaste, JoinsEveryListingOfOnePort) {
  const Facts facts = facts_in(
      "hca_id:\tmlx5_0\n\tvendor_part_id:\t4129\n\t\tport:\t1\n\t\t\tstate:\tPORT_ACTIVE (4)\n\t\t\tactive_width:\t4X "
      "(2)\n"
      "\t\t\tactive_speed:\t100.0 Gbps (128)\n\t\tport:\t2\n\t\t\tstate:\tPORT_DOWN (1)\n\t\t\tactive_width:\t4X "
      "(2)\n\t\t\tactive_speed:\t10.0 Gbps (4)\n"
      "$ rdma link\nlink mlx5_0/1 state ACTIVE physical_state LINK_UP netdev eth4\n"
      "$ ibv_devices\n    device          \t   node GUID\n    ------\t----------------\n    "
      "mlx5_0\t0000000000000001\n");
  ASSERT_EQ(facts.ports.size(), 2U);
  EXPECT_EQ(std::pair(facts.ports[0].rate, facts.ports[0].netdev),
            std::pair(std::optional(400.0), std::string("eth4")));
  EXPECT_FALSE(facts.ports[1].rate);
}

TEST(AppPaste, ReadsBareAnswersAndKeepsNoOtherVariable) {
  const AppFacts app = facts_in(paste_of("an older PyTorch") +
                                "$ env\nHF_TOKEN=secret\nNCCL_DEBUG=WARN PASSWORD=secret\n$ ulimit -l\n64\n")
                           .app;
  EXPECT_EQ(value_of(app.torch_version), "2.1.2+cu118");
  EXPECT_EQ(value_of(app.torch_cuda), "11.8");
  EXPECT_EQ(value_of(app.torch_devices), 2);
  EXPECT_EQ(value_of(app.memlock_bytes), 65536);
  ASSERT_EQ(app.variables.size(), 1U);
  EXPECT_EQ(app.variables.at("NCCL_DEBUG").from.text, "NCCL_DEBUG=WARN");
}

TEST(PasteReader, CountsWhatItDoesNotUnderstandAndRefusesTheBoundless) {
  const Input input = paste::read_text("p", "Hello\n\n" + paste_of("a hot GPU") + "Thanks\n", kNow).value().input;
  EXPECT_EQ(std::tuple(input.lines, input.lines_not_understood, input.first_not_understood), std::tuple(4U, 2U, 1U));
  std::string many;
  for (int gpu = 0; gpu < 200000; ++gpu) {
    many += fmt::format("GPU: {}\n", gpu);
  }
  EXPECT_THAT(error_of(paste::read_text("p", many, kNow)), HasSubstr("split it by host"));
}

}  // namespace
}  // namespace gpusleuth
