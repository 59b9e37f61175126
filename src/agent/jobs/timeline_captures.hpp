#pragma once

#include <set>
#include <span>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "model/profiles/stack_samples.hpp"

namespace gpusleuth {

// Asks a job's ranks to record a timeline, through the hook that timeline_folder.hpp installs, and collects the
// results. Use it from one thread.
class TimelineCaptures {
 public:
  // With `is_wanted`, one timeline is captured as soon as the job is past its warm-up. More are captured whenever
  // `gpusleuth timeline` asks.
  TimelineCaptures(const std::string& folder, bool is_wanted) : folder_(folder), is_wanted_(is_wanted) {}

  [[nodiscard]] bool is_capturing() const { return !open_.empty(); }

  // Adds a stack that was sampled just now to the rank's timeline, if one is being captured.
  void add_sample(const RankId& rank, StackId stack);

  // Starts a capture if one is due, and passes finished ones to `sink`. Call it once a second, after storing the window
  // of stacks that ends then. Returns whether a capture has just ended.
  bool update(std::span<const RankId> ranks, bool is_past_warm_up, const StackSink& sink);

  // Call it when the watching ends. It collects what a job that has exited had captured so far.
  void finish(const StackSink& sink);

  // Caveats for the report, such as why a capture failed.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  void begin(std::span<const RankId> ranks);
  bool collect(CapturedTimeline& timeline, bool is_last_chance, const StackSink& sink);
  void collect_all(std::span<const RankId> ranks, const StackSink& sink);

  Folder folder_;
  bool is_wanted_;
  bool is_requested_ = false;
  std::vector<CapturedTimeline> open_;
  TimePoint began_;
  std::set<std::string> problems_;  // of the latest capture
  bool stays_slower_ = false;
};

}  // namespace gpusleuth
