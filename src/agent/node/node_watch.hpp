#pragma once

#include <memory>

#include "agent/node/live_state.hpp"
#include "agent/publishing/webhooks.hpp"
#include "agent/sampling/clock_steps.hpp"
#include "agent/settings.hpp"
#include "analysis/live/finding_owners.hpp"
#include "analysis/live/frame_points.hpp"
#include "analysis/live/group_watch.hpp"
#include "analysis/live/live_facts.hpp"
#include "diagnosis/diagnoser.hpp"
#include "model/facts/previous_readings.hpp"

namespace gpusleuth {

// Gives the agent's frames to its Diagnoser, as points and as facts, and passes the findings to the LiveState. It also
// runs the watch groups. doctor's app layer is left out, since the agent's own environment is no job's. For one thread.
class NodeWatch {
 public:
  // `live_state` must outlive this object.
  NodeWatch(const SamplingSettings& settings, LiveState& live_state);

  void set_groups(const std::vector<WatchGroup>& groups);

  struct GroupChanges {
    bool findings_changed = false;  // a violation has begun or ended
    bool fields_renewed = false;    // a group's own interval has passed
  };

  // Call it for every frame. Returns what the watch groups have that a scrape should show at once.
  GroupChanges observe(const Frame& frame);

  // Runs the rules, if the frame is urgent or a few seconds have passed since they last ran.
  void judge(const Frame& frame, bool is_urgent);

  // Adds the findings, the layers' states, the watch groups and the cost.
  void annotate(Frame& frame) const;

  // The latest report, valid until the next judge(). Null while the node cannot be judged.
  [[nodiscard]] const Report* report() const { return analysis_ ? &analysis_->report : nullptr; }

 private:
  void pass_on_points(const Frame& frame);
  Facts gather_facts(const Frame& frame);

  SamplingSettings settings_;
  LiveState& live_state_;
  ClockSteps steps_;
  LiveFacts live_;
  FramePoints points_;
  Diagnoser diagnoser_;
  std::vector<Event> xids_;  // since the last points
  std::optional<TimePoint> last_points_;
  double epoch_ = kUnknown;  // of the steady clock, in Unix seconds
  GroupWatch groups_;
  FindingOwners owners_;
  Webhooks webhooks_;
  PreviousReadings memory_;
  std::shared_ptr<const Facts> node_;  // the latest from the source `node`
  std::optional<TimePoint> last_run_;
  std::shared_ptr<const Analysis> analysis_;
  Samples samples_;  // of its report
};

}  // namespace gpusleuth
