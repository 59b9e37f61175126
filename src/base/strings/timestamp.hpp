#pragma once

// Between Unix time and what clocks and calendars show. "Local" means this machine's zone, or the one that TZ names.
// Any thread may call these functions. date_parser.hpp reads the many other forms that logs have.

#include <optional>
#include <string>
#include <string_view>

namespace gpusleuth {

// A date and a time of day. Months and days count from 1.
struct CivilTime {
  int year = 0, month = 0, day = 0, hour = 0, minute = 0;
  double second = 0;
  std::optional<int> offset_minutes;  // east of UTC; absent for a local time
};

// The Unix times at which the local clock shows a given time. The two are equal, except in the hour that is repeated
// when summer time ends.
struct LocalMoments {
  double earlier = 0;
  double later = 0;
  // The start of summer time skipped this time. Both are then as if the clock had not been moved.
  bool is_skipped = false;
};

// `as_if_utc` is what the local clock shows, in seconds since it showed the start of 1970.
LocalMoments local_moments(double as_if_utc);

// Absent for a date or a time that does not exist. A local time that occurs twice gives the earlier one.
std::optional<double> to_unix_seconds(const CivilTime& time);

// Returns the Unix time of "2025-07-14T07:39:14.12+08:00", without the fraction of a second. It also takes a blank for
// the T, a decimal comma, no seconds, no zone (local time) a date alone (local midnight), and the other clocks of
// consume_stamp(). Absent for other text, and for a year before 1970.
std::optional<double> parse_timestamp(std::string_view text);

// Returns a time such as "2025-07-14T08:00:00Z": in UTC, to the second. NaN gives "".
std::string rfc3339(double unix_seconds);

// Rounds a duration for a sentence: "40 s", "12 min", "3 h" or "5 days".
std::string rough_duration(double seconds);

}  // namespace gpusleuth
