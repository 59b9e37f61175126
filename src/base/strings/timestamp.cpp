#include "base/strings/timestamp.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>

#include "base/strings/pattern.hpp"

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
  return {static_cast<double>(as_if_utc - (fits_before || !fits_after ? before : after)),
          static_cast<double>(as_if_utc - (fits_after ? after : before)), !fits_before && !fits_after};
}

}  // namespace

LocalMoments local_moments(double as_if_utc) {
  // Clocks are moved on the quarter of an hour, a log has many lines to one, and tzset() looks at the zone's file.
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
  const double as_if_utc = static_cast<double>(hour) + (time.minute * 60) + time.second;
  if (time.offset_minutes) {
    return as_if_utc - (*time.offset_minutes * 60.0);
  }
  return local_moments(as_if_utc).earlier;
}

std::optional<CivilTime> parse_civil_time(std::string_view text) {
  static const Pattern form(
      R"(^(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(Z|UTC|[+-]\d\d):?(\d\d)?|[T ](\d\d:\d\d(?::\d\d)?)(?:[.,]\d+)?)?$)");
  const Match match = form.find(trim(text));
  if (!match) {
    return std::nullopt;
  }
  const auto whole = [](std::string_view digits) { return parse_number<int>(digits).value_or(0); };
  CivilTime time{whole(match[1]), whole(match[2]), whole(match[3]), whole(match[4]), whole(match[5])};
  time.second = whole(match[6]);
  if (const std::string_view local = match[9]; !local.empty()) {
    time.hour = whole(local.substr(0, 2));
    time.minute = whole(local.substr(3, 2));
    time.second = local.size() > 5 ? whole(local.substr(6)) : 0;
  } else if (const std::string_view zone = match[7]; !zone.empty()) {
    time.offset_minutes = (zone[0] == '-' ? -1 : 1) * ((whole(zone.substr(1)) * 60) + whole(match[8]));
  }
  return time;
}

std::optional<double> parse_timestamp(std::string_view text) {
  const std::optional<CivilTime> time = parse_civil_time(text);
  if (!time) {
    return std::nullopt;
  }
  return to_unix_seconds(*time);
}

std::string rfc3339(double unix_seconds) {
  if (std::isnan(unix_seconds)) {
    return "";
  }
  const auto seconds = static_cast<time_t>(std::clamp(unix_seconds, 0.0, 253402300799.0));
  tm t{};
  if (gmtime_r(&seconds, &t) == nullptr) {
    return "";
  }
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", t.tm_year + 1900, t.tm_mon + 1, t.tm_mday, t.tm_hour,
                     t.tm_min, t.tm_sec);
}

std::string rough_duration(double seconds) {
  if (seconds < 120) {
    return fmt::format("{:.{}f} s", seconds, seconds < 2 ? 1 : 0);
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
