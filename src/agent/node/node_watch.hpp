#pragma once

#include <memory>

#include "agent/node/node_board.hpp"
#include "agent/publishing/webhooks.hpp"
#include "agent/sampling/clock_steps.hpp"
#include "agent/settings.hpp"
#include "analysis/live/finding_owners.hpp"
#include "analysis/live/frame_points.hpp"
#include "analysis/live/group_watch.hpp"
#include "analysis/live/live_facts.hpp"
#include "diagnosis/diagnoser.hpp"
#include "model/facts/node_memory.hpp"

namespace gpusleuth {

// Gives the agent's frames to its Diagnoser, as points and as facts, and shows the findings on the board. doctor's app
// layer is left out: the agent's own setting is no job's.
class NodeWatch {
 public:
  NodeWatch(const SamplingSettings& settings, NodeBoard& board);

  void set_groups(const std::vector<WatchGroup>& groups);

  struct News {
    bool of_findings = false;
    bool of_fields = false;
  };

  // For every frame. Says what the watch groups have that should not wait.
  News observe(const Frame& frame);

  // The rules run again after `news`, or else every few seconds.
  void judge(const Frame& frame, bool news);

  // Adds the findings, the layers' states, the watch groups and the cost.
  void annotate(Frame& frame) const;

  // The latest, until the next judge(). Null while the node cannot be judged.
  [[nodiscard]] const Report* report() const { return analysis_ ? &analysis_->report : nullptr; }

 private:
  void pass_on_points(const Frame& frame);

  SamplingSettings settings_;
  NodeBoard& board_;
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
  NodeMemory memory_;
  std::shared_ptr<const Facts> node_;
  std::optional<TimePoint> last_run_;
  std::shared_ptr<const Analysis> analysis_;
  Samples samples_;  // of its report
};

}  // namespace gpusleuth
