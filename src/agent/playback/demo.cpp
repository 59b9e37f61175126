// The simulated node goes through the agent's own rules: no finding of the demo is scripted.

#include <thread>

#include "agent/playback/player.hpp"
#include "agent/sampling/snapshot_maker.hpp"
#include "base/log.hpp"
#include "sources/demo/demo_node.hpp"

namespace gpusleuth {
namespace {

void play(const PlaybackOutput& output, const SamplingSettings& sampling, double speed) {
  SnapshotMaker snapshots(sampling, *output.live_state);
  DemoNode node(std::floor(unix_seconds()));
  const int64_t interval = std::max<int64_t>(sampling.interval / 1s, 1);
  TimePoint began = Clock::now();
  for (int64_t second = -DemoNode::kSecondsBefore;; ++second) {
    if (second <= 0) {
      began = Clock::now();
    }
    std::this_thread::sleep_until(began + from_seconds(static_cast<double>(second) / speed));
    Frame frame = node.frame(second);
    using Timing = SnapshotMaker::FrameTiming;
    const Timing timing = second % interval == 0 ? Timing::end_of_interval : Timing::tick;
    const bool is_due = snapshots.observe(frame, timing, false);
    if (is_due && second >= 0) {
      add(frame.samples, Metric::snapshot_time, frame.time);
      output.publish(snapshots.render(std::move(frame), output.scrape));
    }
  }
}

}  // namespace

PlaybackSource open_demo(const Playback& playback, const SamplingSettings& sampling) {
  SamplingSettings own = sampling;
  own.hostname = DemoNode::kName;
  // Its process ids must not be looked up on this machine.
  own.root = "/dev/null";
  log::notice("This is a simulated node: every reading is made up.");
  return {{Origin::Kind::simulated, own.hostname},
          DemoNode::name_process,
          [own, speed = playback.speed.value_or(1)](const PlaybackOutput& output) { play(output, own, speed); }};
}

}  // namespace gpusleuth
