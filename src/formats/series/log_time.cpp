#include "formats/series/log_time.hpp"

#include <cmath>

namespace gpusleuth::series {

TimeBase time_base_of(const std::optional<Stamp>& stamp) {
  if (!stamp) {
    return TimeBase::counted;
  }
  if (stamp->day) {
    return TimeBase::absolute;
  }
  return TimeBase::relative;
}

void LogClock::count_midnights(double second) {
  // A shorter step back is the end of summer time, or a clock that was set.
  constexpr double kLongestStepBack = 7200;
  constexpr double kLongestStep = 900;
  // If this time follows closely on the one before the last, the last was torn and must not count as a midnight.
  const double since_before_last = second - before_last_.second;
  if (since_before_last >= 0 && since_before_last <= kLongestStep &&
      std::abs(second - last_.second) > kLongestStepBack) {
    last_ = before_last_;
  }
  before_last_ = last_;
  if (last_.second - second > kLongestStepBack) {
    ++last_.midnights;
  }
  last_.second = second;
}

double LogClock::place(const Stamp& stamp, std::optional<size_t> series) {
  constexpr double kDay = 86400;
  if (stamp.day) {
    day_ = stamp.day;
    before_last_ = last_ = {0, stamp.second};
  } else {
    count_midnights(stamp.second);
  }
  const double reading = ((day_.value_or(0) + last_.midnights) * kDay) + stamp.second;
  if (stamp.offset_minutes) {
    return reading - (*stamp.offset_minutes * 60.0);
  }
  return local_.place(reading, day_.has_value(), series);
}

}  // namespace gpusleuth::series
