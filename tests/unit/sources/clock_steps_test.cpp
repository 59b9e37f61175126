#include "agent/sampling/clock_steps.hpp"
#include "agent/node/node_watch.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

constexpr double kClockStart = 1.7e9;

Frame frame_with_step(int second, double clock_step) {
  return {.time = kClockStart + second + clock_step,
          .tick = TimePoint(1h + std::chrono::seconds(second)),
          .clock_step = clock_step};
}

TEST(ClockSteps, AnAcknowledgementMovesOnlyWithTheStepsAfterIt) {
  ClockSteps steps;
  Acknowledgements acknowledged{{"old", {.time = 10}}};
  steps.bring_up_to_date(acknowledged);
  steps.add(60);
  acknowledged["new"].time = 80;
  steps.bring_up_to_date(acknowledged);
  EXPECT_EQ(acknowledged["old"].time, 70);
  EXPECT_EQ(acknowledged["new"].time, 80);
}

class SteppedAgent : public testing::Test {
 protected:
  void show(Frame frame, double joules, bool has_xid) {
    Gpu& gpu = frame.gpus.emplace_back(make_gpu(0));
    gpu.readings.set(Field::ecc_enabled, 1);
    gpu.readings.set(Field::energy, joules * 1000);
    if (has_xid) {
      frame.events.push_back({.pci = gpu.identity.pci, .code = 119, .time = frame.time, .text = "Xid 119"});
    }
    watch.observe(frame);
    watch.judge(frame, true);
  }

  [[nodiscard]] Finding xid() const {
    const NodeView view = board.view();
    const std::vector<Finding>& findings = view.analysis->report.findings;
    const auto found = std::ranges::find(findings, FindingId::gpu_xid, &Finding::id);
    return found == findings.end() ? Finding{.ended = "it is not found"} : *found;
  }

  TempTree tree;
  LiveState board{{}};
  NodeWatch watch{SamplingSettings{.root = tree.root().path()}, board};
};

TEST_F(SteppedAgent, AStepForwardIsNoResetOfTheGpu) {
  show(frame_with_step(0, 0), 1000, true);
  show(frame_with_step(1, 3600), 1100, false);
  EXPECT_EQ(xid().ended, "");
  EXPECT_EQ(xid().last.value().time, kClockStart + 3600);
}

TEST_F(SteppedAgent, AnXidAfterAStepBackIsNotOlderThanTheResetBefore) {
  show(frame_with_step(0, 0), 1e6, true);
  show(frame_with_step(10, 0), 1e6, false);
  show(frame_with_step(20, 0), 100, false);
  EXPECT_NE(xid().ended, "");
  show(frame_with_step(30, -3600), 1000, true);
  EXPECT_EQ(xid().ended, "");
  EXPECT_EQ(xid().last.value().time, kClockStart + 30 - 3600);
}

TEST(LiveState, ForgetsWhatLiesInTheFutureAfterAStepBack) {
  LiveState board{{}};
  Point disk{kClockStart, std::make_shared<const Entity>(Entity{EntityKind::disk, "", "sda"})};
  disk.values[Signal::disk_busy] = 1;
  board.observe(disk);
  board.observe(frame_with_step(0, 0));
  EXPECT_EQ(board.view().host[Signal::disk_busy], 1);
  board.observe(frame_with_step(1, -600));
  EXPECT_FALSE(board.view().host.has(Signal::disk_busy));
  EXPECT_EQ(board.view().started, board.view().time);
}

}  // namespace
}  // namespace gpusleuth
