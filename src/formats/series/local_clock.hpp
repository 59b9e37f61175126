#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "base/strings/timestamp.hpp"

namespace gpusleuth::series {

// Turns the local times of one log into Unix times. When summer time ends an hour is repeated, and only the order of
// the rows shows which of the two is meant. The log need not have been written in this machine's zone.
class LocalClock {
 public:
  // Returns the Unix time of the next row. `reading` is what the clock showed, in seconds since it showed the start of
  // 1970, or since the log's first midnight if the log has no dates.
  // `series` identifies the row's device where that is known: two rows of one series never have the same time.
  double place(double reading, bool is_dated, std::optional<size_t> series);

 private:
  void track_order(double reading, bool may_repeat_hour);
  LocalMoments moments_of(double reading, bool is_dated);
  double choose(const LocalMoments& moments, std::optional<size_t> series);

  // The order of the rows so far.
  std::optional<double> last_reading_;
  double last_time_ = 0;
  double drift_ = 0;        // the sum of the steps, each capped; below 0 if the newest rows come first
  bool runs_back_ = false;  // whether the drift was negative at the last unambiguous time
  double run_start_ = 0;    // the reading after the last step back
  size_t steps_ = 0;
  size_t steps_back_ = 0;

  // Where the log's zone has shown itself to differ from this machine's.
  std::vector<double> repeated_hours_;
  std::optional<double> unskipped_hour_;
  double unskipped_offset_ = 0;

  std::unordered_map<size_t, double> last_of_series_;  // within hours that come twice
};

}  // namespace gpusleuth::series
