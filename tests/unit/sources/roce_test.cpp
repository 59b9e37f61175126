#include "sources/host/roce.hpp"

#include "analyser_support.hpp"
#include "sources/host/host_readers.hpp"

namespace gpusleuth {
namespace {

using testing::IsEmpty;

using Statistics = std::map<std::string, uint64_t>;

class Roce : public testing::Test {
 protected:
  void add_port(const std::string& device, const std::string& interface, const std::string& layer = "Ethernet",
                const std::string& state = "4: ACTIVE") {
    tree.write("sys/class/infiniband/" + device + "/ports/1",
               {{"state", state}, {"link_layer", layer}, {"gid_attrs/ndevs/0", interface}});
  }

  Status read() {
    const auto read_statistics = [&](const std::string& interface, const StatisticSink& sink) -> Status {
      if (!interfaces.contains(interface)) {
        return fail(Error{"no such device", ENODEV});
      }
      for (const auto& [name, value] : interfaces.at(interface)) {
        sink(name, value);
      }
      return {};
    };
    return read_roce_pauses_with(read_statistics, tree.root(), samples);
  }

  TempTree tree;
  std::map<std::string, Statistics> interfaces;
  Samples samples;
};

TEST_F(Roce, EachDriversPausesAreReadInSeconds) {
  add_port("mlx5_0", "eth0");
  add_port("bnxt_re0", "eth1");
  add_port("irdma0", "eth2");
  interfaces = {{"eth0",
                 {{"rx_prio3_pause", 40},
                  {"rx_prio3_pause_duration", 2'500'000},
                  {"rx_prio3_pause_transition", 20},
                  {"tx_global_pause", 5},
                  {"rx_pause_ctrl_phy", 40},
                  {"rx_prio3_bytes", 99}}},
                {"eth1", {{"tx_pfc_ena_frames_pri5", 6}, {"tx_pfc_frames", 6}, {"pfc_pri5_tx_duration_us", 500'000}}},
                {"eth2", {{"rx_priority_0_xoff.nic", 9}, {"rx_priority_0_xon.nic", 9}}}};
  ASSERT_TRUE(read());
  EXPECT_EQ(value_of(samples, Metric::rdma_port_pauses, {"mlx5_0", "1", "3", "receive"}), 40);
  EXPECT_EQ(value_of(samples, Metric::rdma_port_paused, {"mlx5_0", "1", "3", "receive"}), 2.5);
  EXPECT_EQ(value_of(samples, Metric::rdma_port_pauses, {"mlx5_0", "1", "all", "transmit"}), 5);
  EXPECT_EQ(value_of(samples, Metric::rdma_port_pauses, {"bnxt_re0", "1", "5", "transmit"}), 6);
  EXPECT_EQ(value_of(samples, Metric::rdma_port_paused, {"bnxt_re0", "1", "5", "transmit"}), 0.5);
  EXPECT_EQ(value_of(samples, Metric::rdma_port_pauses, {"irdma0", "1", "0", "receive"}), 9);
  EXPECT_EQ(samples.size(), 6U);
}

TEST_F(Roce, ABondIsReadThroughItsMembers) {
  add_port("mlx5_bond_0", "bond0");
  tree.write("sys/class/net/bond0", {{"lower_eth0", ""}, {"lower_eth1", ""}, {"mtu", "9000"}});
  interfaces = {{"eth0", {{"rx_prio3_pause", 4}, {"rx_prio3_pause_duration", 3'000'000}}},
                {"eth1", {{"rx_prio3_pause", 1}, {"rx_prio3_pause_duration", 1'000'000}}}};
  ASSERT_TRUE(read());
  EXPECT_EQ(value_of(samples, Metric::rdma_port_pauses, {"mlx5_bond_0", "1", "3", "receive"}), 5);
  EXPECT_EQ(value_of(samples, Metric::rdma_port_paused, {"mlx5_bond_0", "1", "3", "receive"}), 2);
}

TEST_F(Roce, OtherPortsAreNotAskedAndAHiddenOneIsAnError) {
  add_port("mlx5_0", "ib0", "InfiniBand");
  add_port("mlx5_1", "eth1", "Ethernet", "1: DOWN");
  EXPECT_EQ(read().error().code, ENOENT);
  add_port("mlx5_2", "eth2");
  const Status hidden = read();
  EXPECT_NE(hidden.error().code, ENOENT);
  EXPECT_THAT(hidden.error().message, HasSubstr("eth2 is in another network namespace"));
}

TEST_F(Roce, TheKernelTellsAMissingInterfaceFromOneWithoutStatistics) {
  const StatisticSink refuse = [](std::string_view name, uint64_t /*value*/) { ADD_FAILURE() << name; };
  EXPECT_TRUE(read_ethtool_statistics("lo", refuse));
  EXPECT_EQ(read_ethtool_statistics("no-such-nic", refuse).error().code, ENODEV);
}

TEST_F(Roce, BroadcomsAndIntelsMarksAreReadToo) {
  tree.write("sys/class/infiniband/bnxt_re0/ports/1",
             {{"state", "4: ACTIVE"}, {"hw_counters/rx_ecn_marked_pkts", "3"}});
  tree.write("sys/class/infiniband/irdma0/ports/1", {{"state", "4: ACTIVE"},
                                                     {"hw_counters/RxECNMrkd", "4"},
                                                     {"hw_counters/ip4OutOctets", "100"},
                                                     {"hw_counters/ip6OutOctets", "20"}});
  ASSERT_TRUE(read_rdma(tree.root(), samples));
  EXPECT_EQ(value_of(samples, Metric::rdma_port_congestion, {"bnxt_re0", "1", "rx_ecn_marked_pkts"}), 3);
  EXPECT_EQ(value_of(samples, Metric::rdma_port_congestion, {"irdma0", "1", "RxECNMrkd"}), 4);
  EXPECT_EQ(value_of(samples, Metric::rdma_port_bytes, {"irdma0", "1", "transmit"}), 120);
}

Values on_roce(const Values& gpu, double paused_share) {
  using enum Signal;
  return with(gpu, {{rdma_bytes, 2e10}, {rdma_paused, paused_share}, {rdma_pauses, 1200}, {rdma_ecn_marks, 50000}});
}

TEST(Congestion, PausesAndMarksAloneRaiseNoAlarm) {
  EXPECT_THAT(Scene().play(100, on_roce(training(), 0.6)).alarms(), IsEmpty());
  EXPECT_THAT(Scene(0).play(100, on_roce(with({}, {{Signal::cpu_busy, 0.2}}), 0.6)).alarms(), IsEmpty());
}

TEST(Congestion, LongPausesTakeTheBlameForSlowCollectivesOffTheCode) {
  const Values slow = training({{Signal::sm_active, 0.4}});
  const Analysis paused = Scene().play(100, on_roce(slow, 0.45)).analysis();
  const Finding& finding = paused.report.findings.at(0);
  EXPECT_EQ(finding.id, FindingId::cause_comm_bound);
  EXPECT_EQ(paused.causes.at(0).blame, Blame::node);
  EXPECT_THAT(finding.action, HasSubstr("tell the network's operator"));
  EXPECT_THAT(finding.evidence.back().text,
              HasSubstr("paused for 45% of the time, 1200 pause frames a second, 50000 ECN marks"));

  const Analysis usual = Scene().play(100, on_roce(slow, 0.02)).analysis();
  EXPECT_EQ(usual.causes.at(0).blame, Blame::code);
  EXPECT_THAT(usual.report.findings.at(0).action, HasSubstr("overlap collectives"));
  EXPECT_THAT(usual.report.findings.at(0).evidence.back().text, HasSubstr("paused for 2% of the time"));
}

TEST(Congestion, AHangOnAPausedPortPointsToTheNetwork) {
  const Values stuck = with(on_roce(spinning(), 1), {{Signal::rdma_bytes, 0}});
  const Analysis analysis = Scene().play(100, training()).play(200, stuck).analysis();
  EXPECT_EQ(analysis.report.findings.at(0).id, FindingId::cause_hang);
  EXPECT_THAT(analysis.report.findings.at(0).action, HasSubstr("tell the network's operator"));
}

}  // namespace
}  // namespace gpusleuth
