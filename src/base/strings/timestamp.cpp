#include "base/strings/timestamp.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>

#include "base/strings/date_parser.hpp"
#include "base/text.hpp"

namespace gpusleuth {
namespace {

time_t offset_at(time_t unix_seconds) {
  tm parts{};
  if (localtime_r(&unix_seconds, &parts) != nullptr) {
    return parts.tm_gmtoff;
  }
  return 0;
}

// The offsets of a day before and a day after are the only ones that the reading can have.
LocalMoments look_up_moments(time_t as_if_utc) {
  constexpr time_t kDay = 86400;
  tzset();
  const time_t before = offset_at(as_if_utc - kDay);
  const time_t after = offset_at(as_if_utc + kDay);
  const bool fits_before = offset_at(as_if_utc - before) == before;
  const bool fits_after = offset_at(as_if_utc - after) == after;
  const auto with_offset_before = static_cast<double>(as_if_utc - before);
  const auto with_offset_after = static_cast<double>(as_if_utc - after);
  if (fits_before && fits_after) {
    return {with_offset_before, with_offset_after};
  }
  if (fits_after) {
    return {with_offset_after, with_offset_after};
  }
  return {with_offset_before, with_offset_before, !fits_before};
}

double apply_zone(double as_if_utc, std::optional<int> offset_minutes) {
  if (offset_minutes) {
    return as_if_utc - (*offset_minutes * 60.0);
  }
  return local_moments(as_if_utc).earlier;
}

}  // namespace

LocalMoments local_moments(double as_if_utc) {
  // The answer is cached for a quarter of an hour, since tzset() reads the zone's file and a log has many lines in one
  // quarter. Clocks are only ever moved at the start of a quarter.
  constexpr double kQuarter = 900;
  static thread_local std::pair<double, LocalMoments> cached{-1, {}};
  const double start = std::floor(as_if_utc / kQuarter) * kQuarter;
  if (cached.first != start) {
    cached = {start, look_up_moments(static_cast<time_t>(start))};
  }
  const LocalMoments& at_start = cached.second;
  return {at_start.earlier + (as_if_utc - start), at_start.later + (as_if_utc - start), at_start.is_skipped};
}

std::optional<double> to_unix_seconds(const CivilTime& time) {
  using namespace std::chrono;
  const year_month_day date{year(time.year), month(static_cast<unsigned>(time.month)),
                            day(static_cast<unsigned>(time.day))};
  if (!date.ok() || time.hour > 23 || time.minute > 59 || time.second >= 61) {
    return std::nullopt;
  }
  const time_t hour = sys_seconds(sys_days(date) + hours(time.hour)).time_since_epoch().count();
  return apply_zone(static_cast<double>(hour) + (time.minute * 60) + time.second, time.offset_minutes);
}

std::optional<double> parse_timestamp(std::string_view text) {
  constexpr double kDaySeconds = 86400;
  text = trim(text);
  // In other forms, the order of the day and the month could be in doubt.
  if (text.size() < 10 || text[4] != '-' || text[7] != '-' || !is_digit(text[9])) {
    return std::nullopt;
  }
  std::optional<Stamp> stamp;
  if (text.size() == 10) {
    stamp = Stamp{.day = consume_date(text)};
  } else {
    stamp = consume_stamp(text);
  }
  if (!stamp || !stamp->day || stamp->has_ambiguous_zone || !text.empty()) {
    return std::nullopt;
  }
  return apply_zone((*stamp->day * kDaySeconds) + std::floor(stamp->second), stamp->offset_minutes);
}

std::string rfc3339(double unix_seconds) {
  if (std::isnan(unix_seconds)) {
    return "";
  }
  constexpr double kEndOfYear9999 = 253402300799.0;
  const auto seconds = static_cast<time_t>(std::clamp(unix_seconds, 0.0, kEndOfYear9999));
  tm t{};
  if (gmtime_r(&seconds, &t) == nullptr) {
    return "";
  }
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", t.tm_year + 1900, t.tm_mon + 1, t.tm_mday, t.tm_hour,
                     t.tm_min, t.tm_sec);
}

std::string rough_duration(double seconds) {
  if (seconds < 2) {
    return fmt::format("{:.1f} s", seconds);
  }
  if (seconds < 120) {
    return fmt::format("{:.0f} s", seconds);
  }
  if (seconds < 7200) {
    return fmt::format("{:.0f} min", seconds / 60);
  }
  if (seconds < 172800) {
    return fmt::format("{:.0f} h", seconds / 3600);
  }
  return fmt::format("{:.0f} days", seconds / 86400);
}

}  // namespace gpusleuth
