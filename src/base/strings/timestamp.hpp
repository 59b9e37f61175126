#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpusleuth {

struct CivilTime {
  int year = 0, month = 0, day = 0, hour = 0, minute = 0;
  double second = 0;
  std::optional<int> offset_minutes;  // from UTC; without one, this machine's zone is meant
};

// The Unix times at which this machine's clock shows one reading. They differ in the hour that comes twice.
struct LocalMoments {
  double earlier = 0;
  double later = 0;
  bool is_skipped = false;  // by the start of summer time; both are then as if the clock had not been moved
};

// `as_if_utc` is the reading, in seconds since the same clock showed the start of 1970.
LocalMoments local_moments(double as_if_utc);

// Absent for a date that does not exist. Of a local time that comes twice, it is the first.
std::optional<double> to_unix_seconds(const CivilTime& time);

// "2025-07-14T07:39:14.12+08:00" and its looser forms: a blank for the T, a decimal comma, no zone, no seconds, or
// a date alone. Both drop the fraction of a second.
std::optional<CivilTime> parse_civil_time(std::string_view text);
std::optional<double> parse_timestamp(std::string_view text);

// In UTC, to the second.
std::string rfc3339(double unix_seconds);

// "40 s", "12 min", "3 h", "5 days".
std::string rough_duration(double seconds);

}  // namespace gpusleuth
