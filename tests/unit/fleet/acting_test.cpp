#include <gmock/gmock.h>

#include "acting/kubernetes/conditions.hpp"
#include "acting/policy.hpp"
#include "model/findings/named_finding.hpp"

namespace gpusleuth::acting {
namespace {

using State = NodeRecord::State;
using testing::HasSubstr;

constexpr double kControllerNow = 1'800'000'000;

Finding finding(std::string_view id, Severity severity = Severity::critical, std::optional<unsigned> code = {}) {
  return finding_named(id, severity, "n1", {.kind = "gpu", .gpu = 3}, code);
}

NodeStatus node_with_findings(std::vector<Finding> findings) {
  return {.check = {.findings = std::move(findings),
                    .checked_layers = {Layer::gpu},
                    .gpus = 8,
                    .boot_time = kControllerNow - 1e6},
          .unchanged_for = 1h};
}

Decision decide_one(const NodeStatus& node, double now = kControllerNow) {
  return decide(std::array{node}, {}, now).front();
}

// After we took it out for this fault, and the fault has gone.
NodeStatus repaired_from(const Finding& fault) {
  NodeStatus node = node_with_findings({});
  node.service = ServiceState::out_by_us;
  node.record = decide_one(node_with_findings({fault})).record;
  return node;
}

TEST(Acting, AFaultAndARepairMustEachHoldForAWhile) {
  NodeStatus node = node_with_findings({finding("gpu.hang")});
  node.unchanged_for = 29s;
  EXPECT_EQ(decide_one(node).action, Action::none);
  node.unchanged_for = 30s;
  EXPECT_EQ(decide_one(node).action, Action::take_out);

  node = repaired_from(finding("gpu.hang"));
  node.unchanged_for = 299s;
  EXPECT_EQ(decide_one(node).action, Action::none);
  node.unchanged_for = 300s;
  EXPECT_EQ(decide_one(node).action, Action::put_back);
}

TEST(Acting, NoFindingOnAnApplicationTakesANodeOut) {
  for (const FindingInfo& known : kFindings) {
    if (known.layer == Layer::app || known.name.starts_with("cause.") || known.id == FindingId::gpu_limit) {
      EXPECT_EQ(decide_one(node_with_findings({finding(known.name)})).action, Action::none) << known.name;
    }
  }
  Finding of_code = finding("nccl.timeout");
  of_code.blame = Blame::either;
  EXPECT_EQ(decide_one(node_with_findings({of_code, finding("gpu.hot", Severity::warning)})).action, Action::none);
}

TEST(Acting, ADriverGetsTimeToStartButBadMemoryGetsNone) {
  for (const auto& [id, action] :
       {std::pair("gpu.driver_error", Action::none), std::pair("gpu.row_remap_failed", Action::take_out)}) {
    NodeStatus node = node_with_findings({finding(id)});
    node.check.boot_time = kControllerNow - 590;
    EXPECT_EQ(decide_one(node).action, action) << id;
    EXPECT_EQ(decide_one(node, kControllerNow + 20).action, Action::take_out) << id;
  }
}

TEST(Acting, TheLimitIsATenthRoundedDownAndOneAtLeast) {
  for (const auto& [count, most] : {std::pair(1U, 1), std::pair(9U, 1), std::pair(19U, 1), std::pair(20U, 2)}) {
    std::vector<NodeStatus> nodes(count, node_with_findings({finding("gpu.hang")}));
    EXPECT_EQ(std::ranges::count(decide(nodes, {}, kControllerNow), Action::take_out, &Decision::action), most);
    nodes.back() = repaired_from(finding("gpu.hang"));
    EXPECT_EQ(std::ranges::count(decide(nodes, {}, kControllerNow), Action::take_out, &Decision::action), most - 1);
  }
}

TEST(Acting, ACheckThatCouldNotHaveSeenTheFaultIsNoRepair) {
  NodeStatus fewer = repaired_from(finding("gpu.fell_off_bus"));
  fewer.check.gpus = 7;
  NodeStatus silent = repaired_from(finding("gpu.hang"));
  silent.check = {.problem = "its agent does not answer"};
  for (const NodeStatus& node : {fewer, silent, repaired_from(finding("p2p.link_down")),
                                 repaired_from(finding("gpu.xid", Severity::critical, 119))}) {
    EXPECT_EQ(decide_one(node).reason, Reason::not_checked) << node.record.fault;
  }
}

TEST(Acting, AnXidIsOverWhenTheAgentSaysSo) {
  Finding xid = finding("gpu.xid", Severity::critical, 119);
  NodeStatus node = repaired_from(xid);
  xid.end("the GPU was reset");
  node.check.findings = {xid};
  EXPECT_EQ(decide_one(node).action, Action::put_back);
}

TEST(Acting, AFaultThatIsOnlyLessGraveAfterARebootIsNoRepair) {
  NodeStatus node = repaired_from(finding("gpu.hot"));
  node.check.boot_time = kControllerNow + 60;
  node.check.findings = {finding("gpu.hot", Severity::warning)};
  EXPECT_EQ(decide_one(node).reason, Reason::not_checked);
  node.check.findings.front().subject.gpu = 4;
  EXPECT_EQ(decide_one(node).action, Action::put_back);
}

TEST(Acting, AnEventThatComesWhileTheNodeIsOutMustEndToo) {
  NodeStatus node = repaired_from(finding("gpu.hang"));
  node.check.boot_time = kControllerNow + 60;
  node.check.findings = {finding("gpu.reset")};
  node.check.findings.front().evidence = {{"/dev/kmsg", 0, "amdgpu: GPU reset(2) failed"}};
  const Decision noted = decide_one(node, kControllerNow + 120);
  EXPECT_EQ(noted.action, Action::store_record);
  node.record = read_record(write_record(noted.record)).value();
  EXPECT_EQ(decide_one(node, kControllerNow + 135).action, Action::none);
  node.check.findings.clear();
  EXPECT_EQ(decide_one(node, kControllerNow + 600).reason, Reason::not_checked);
  node.check.boot_time = kControllerNow + 700;
  EXPECT_EQ(decide_one(node, kControllerNow + 1200).action, Action::put_back);
}

TEST(Acting, AnOverruledFaultDoesNotExcuseTheSameOnAnotherGpu) {
  NodeStatus node = node_with_findings({finding("gpu.row_remap_failed")});
  node.record = decide_one(node).record;
  node.record = decide_one(node).record;
  EXPECT_EQ(decide_one(node).action, Action::none);
  node.check.findings.front().subject.gpu = 5;
  EXPECT_EQ(decide_one(node).action, Action::take_out);
}

TEST(Acting, AGpuThatTheDriverDoesNotListIsCounted) {
  std::vector findings{finding("gpu.fell_off_bus"), finding("gpu.missing"), finding("gpu.fell_off_bus")};
  findings[0].subject = findings[1].subject = {.kind = "gpu", .pci = PciAddress::parse("0000:3b:00.0")};
  EXPECT_EQ(count_gpus(7, findings), 8U);
}

TEST(Acting, OnlyFaultsWithinTheWindowKeepANodeOut) {
  NodeStatus node = node_with_findings({finding("gpu.hang")});
  node.record.times = {static_cast<int64_t>(kControllerNow) - 86000, static_cast<int64_t>(kControllerNow) - 100};
  EXPECT_EQ(decide_one(node).record.state, State::kept_out);
  EXPECT_EQ(decide_one(node, kControllerNow + 1000).record.state, State::out);
}

TEST(Acting, ANodeThatOthersPutBackIsTakenOutAgainAfterAReboot) {
  NodeStatus node = node_with_findings({finding("gpu.hang"), finding("gpu.row_remap_failed")});
  node.record = decide_one(node).record;
  node.record = decide_one(node).record;
  EXPECT_EQ(node.record.state, State::overruled);
  EXPECT_EQ(decide_one(node).action, Action::none);
  node.check.boot_time = kControllerNow + 60;
  const Decision again = decide_one(node, kControllerNow + 120);
  EXPECT_EQ(again.action, Action::take_out);
  EXPECT_EQ(again.record.times.size(), 2U);
}

TEST(Acting, AnOverruledFaultCountsAgainOnceItHasBeenGone) {
  const Finding xid = finding("gpu.xid", Severity::critical, 119);
  NodeStatus node = repaired_from(xid);
  node.service = ServiceState::in;
  node.record = decide_one(node).record;
  EXPECT_EQ(node.record.state, State::overruled);
  node.record = decide_one(node).record;
  node.check.findings = {xid};
  EXPECT_EQ(decide_one(node).action, Action::take_out);
}

TEST(Acting, ARecordIsReadBackAndADamagedOneIsRefused) {
  const NodeRecord record{State::overruled, "gpu.xid:79", Layer::nccl_multi, 8, {1, 2}, {"gpu.hang", "gpu.xid:79"}};
  EXPECT_EQ(read_record(write_record(record)).value(), record);
  EXPECT_EQ(read_record("").value(), NodeRecord());
  EXPECT_TRUE(read_record("state=out;fault=gpu.hang;layer=gpu;gpus=8;times=1752478754;later=x").value().is_out());
  for (const char* damaged : {"state=gone", "gpus=-1", "times=1,,2", "fault=a b", "layer="}) {
    EXPECT_FALSE(read_record(damaged)) << damaged;
  }
}

TEST(NodeConditions, AChangingReadingWaitsForTheHeartbeatAndANewFaultDoesNot) {
  ClusterNode node;
  NodeCheck check = node_with_findings({finding("gpu.hot")}).check;
  const NodeUpdate first = update_for(node, ServiceState::in, check, {}, kControllerNow);
  ASSERT_EQ(first.events.size(), 1U);
  node.conditions = first.conditions;

  check.findings.front().summary = "it is at 97 C";
  EXPECT_TRUE(update_for(node, ServiceState::in, check, {}, kControllerNow + 299).conditions.empty());
  const NodeUpdate later = update_for(node, ServiceState::in, check, {}, kControllerNow + 300);
  EXPECT_THAT(later.conditions.at("GPUFault").message, HasSubstr("97 C"));
  EXPECT_EQ(later.conditions.at("GPUFault").transition_time, first.conditions.at("GPUFault").transition_time);
  EXPECT_TRUE(later.events.empty());

  check.findings.push_back(finding("gpu.xid", Severity::critical, 79));
  check.findings.push_back(finding("gpu.fell_off_bus"));
  check.findings.back().caused_by = check.findings.at(1).key;
  const NodeUpdate more = update_for(node, ServiceState::in, check, {}, kControllerNow + 1);
  ASSERT_EQ(more.events.size(), 1U);
  EXPECT_EQ(more.events.front().reason, "GpuXid79");
  EXPECT_THAT(more.conditions.at("GPUFault").message, HasSubstr(". Also gpu.xid:79 on GPU 3: "));

  node.conditions["GPUFault"] = more.conditions.at("GPUFault");
  check.findings.resize(1);
  EXPECT_THAT(update_for(node, ServiceState::in, check, {}, kControllerNow + 2).conditions.at("GPUFault").message,
              testing::Not(HasSubstr("gpu.xid")));
}

}  // namespace
}  // namespace gpusleuth::acting
