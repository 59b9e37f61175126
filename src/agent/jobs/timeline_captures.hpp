#pragma once

#include <set>
#include <span>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "model/profiles/stack_samples.hpp"

namespace gpusleuth {

// Asks a job's ranks for timelines, through the hook that timeline_folder.hpp installs, and collects them.
class TimelineCaptures {
 public:
  // With `is_wanted`, one is captured once the job is past its warm-up. Any number are on request.
  TimelineCaptures(const std::string& folder, bool is_wanted) : folder_(folder), is_wanted_(is_wanted) {}

  [[nodiscard]] bool is_capturing() const { return !open_.empty(); }

  // A sample that was taken just now.
  void add_sample(const RankId& rank, StackId stack);

  // Once a second, after the window of stacks that ends then has been given. Returns whether a capture has ended.
  bool look(std::span<const RankId> ranks, bool is_past_warm_up, const StackSink& sink);

  // When the watching ends. A job that exits leaves what it has captured so far.
  void finish(const StackSink& sink);

  // What a reader of the report should know.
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
