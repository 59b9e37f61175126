#pragma once

#include "analysis/causes/time_breakdown.hpp"

namespace gpusleuth::analysis {

// A job that takes more seconds than this to get going is judged for that time too.
inline constexpr double kLongestStartup = 600;

// A job's first steps are slow, and for about this long the profiling fields still average over the idle time before
// them.
inline constexpr double kWarmUpSeconds = 2.5;

// Finds the end of a job's start on one GPU. It goes sample by sample, since a window that mixes imports with training
// would look like a GPU that waits for a busy thread. Times are Unix seconds.
class WarmUp {
 public:
  // `seconds` are those that the sample stands for. `may_begin` holds until the job has done real work.
  void observe(double time, double seconds, const GpuValues& sample, bool may_begin);

  // Notes that the job started at `time`, where something other than the GPU's memory shows that.
  void note_start(double time) { start_ = std::fmin(start_, time); }

  // Makes the warm-up last until `time` at least, as when the job's steps show that it did.
  void extend(double time);

  // Returns whether the window that has just closed was part of the warm-up. Call it once for each window.
  bool close_window() { return std::exchange(is_in_window_, false); }

  // Counts what the job has done up to `now` as start-up, unless that has taken longer than kLongestStartup.
  void leave_out(TimeBreakdown& breakdown, double now) const;

  [[nodiscard]] bool saw_start() const { return is_known(start_); }

  // Whether the job has held the same memory from its first sample on, as one does that was running before.
  [[nodiscard]] bool was_running() const { return !saw_start() && is_known(first_mib_); }

  // Returns when the warm-up ends, or kUnknown if none has begun.
  [[nodiscard]] double end() const { return end_; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(first_time_, first_mib_, start_, end_, latest_end_, rest_seconds_, is_in_window_);
  }

 private:
  double first_time_ = kUnknown;
  double first_mib_ = kUnknown;
  double start_ = kUnknown;
  double end_ = kUnknown;
  double latest_end_ = kUnknown;          // profiling fields that lag may put `end_` off until then
  double rest_seconds_ = kWarmUpSeconds;  // since the last sample with work
  bool is_in_window_ = false;
};

}  // namespace gpusleuth::analysis
