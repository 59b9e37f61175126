#include "base/timestamp.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>

#include "base/pattern.hpp"

namespace gpusleuth {
namespace {

// mktime() reads the zone's file on every call, and a log has many lines to the hour.
double local_offset(time_t hour_as_if_utc) {
  static thread_local std::pair<time_t, double> cached{-1, 0};
  if (tm parts{}; cached.first != hour_as_if_utc && gmtime_r(&hour_as_if_utc, &parts) != nullptr) {
    parts.tm_isdst = -1;
    cached = {hour_as_if_utc, difftime(hour_as_if_utc, mktime(&parts))};
  }
  return cached.second;
}

}  // namespace

std::optional<double> to_unix_seconds(const CivilTime& time) {
  using namespace std::chrono;
  const year_month_day date{year(time.year), month(static_cast<unsigned>(time.month)),
                            day(static_cast<unsigned>(time.day))};
  if (!date.ok() || time.hour > 23 || time.minute > 59 || time.second >= 61) {
    return std::nullopt;
  }
  const time_t hour = sys_seconds(sys_days(date) + hours(time.hour)).time_since_epoch().count();
  const double offset = time.offset_minutes ? *time.offset_minutes * 60.0 : local_offset(hour);
  return static_cast<double>(hour) + (time.minute * 60) + time.second - offset;
}

std::optional<double> parse_timestamp(std::string_view text) {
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
  return to_unix_seconds(time);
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
  return seconds < 172800 ? fmt::format("{:.0f} h", seconds / 3600) : fmt::format("{:.0f} days", seconds / 86400);
}

}  // namespace gpusleuth
