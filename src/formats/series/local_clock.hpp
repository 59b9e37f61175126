#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "base/strings/timestamp.hpp"

namespace gpusleuth::series {

// Turns the local times of one log into Unix times. Where summer time ends an hour comes twice, and only the order of
// the rows tells which is meant. The log need not have been written in this machine's zone.
class LocalClock {
 public:
  // `reading` is what the clock showed, in seconds since it showed the start of 1970; or since the log's first
  // midnight, if the log is not dated. Rows with the same `series` are known never to share a moment.
  double place(double reading, bool is_dated, std::optional<size_t> series);

 private:
  void follow(double reading, bool may_repeat_hour);
  LocalMoments moments_of(double reading, bool is_dated);
  double choose(const LocalMoments& moments, std::optional<size_t> series);

  // The order of the rows so far.
  std::optional<double> last_reading_;
  double last_time_ = 0;
  double drift_ = 0;        // below 0 if the newest come first
  bool runs_back_ = false;  // as the drift was when a time was last beyond doubt
  double run_start_ = 0;
  size_t steps_ = 0;
  size_t steps_back_ = 0;

  // Where the log's zone has shown itself to differ from this machine's.
  std::vector<double> repeated_hours_;
  std::optional<double> unskipped_hour_;
  double unskipped_offset_ = 0;

  std::unordered_map<size_t, double> last_of_series_;  // within hours that come twice
};

}  // namespace gpusleuth::series
