#include "model/billing/month.hpp"

#include <chrono>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

constexpr Month kFirst = 12 * 2002;
constexpr Month kLast = (12 * 9999) + 11;
constexpr double kSecondsPerDay = 86400;
constexpr std::string_view kUndatedName = "undated";

}  // namespace

double start_of(Month month) {
  if (month == kUndated) {
    return -std::numeric_limits<double>::infinity();
  }
  const std::chrono::sys_days day =
      std::chrono::year(month / 12) / std::chrono::month(static_cast<unsigned>(month % 12) + 1) / 1;
  return static_cast<double>(day.time_since_epoch().count()) * kSecondsPerDay;
}

double end_of(Month month) {
  if (month == kLast) {
    return std::numeric_limits<double>::infinity();
  }
  if (month == kUndated) {
    return start_of(kFirst);
  }
  return start_of(month + 1);
}

Month month_of_reading(double unix_seconds) {
  if (!is_known(unix_seconds) || unix_seconds <= start_of(kFirst)) {
    return kUndated;
  }
  if (unix_seconds > start_of(kLast)) {
    return kLast;
  }
  const std::chrono::days days(static_cast<int>(std::ceil(unix_seconds / kSecondsPerDay)) - 1);
  const std::chrono::year_month_day date{std::chrono::sys_days(days)};
  return (12 * static_cast<int>(date.year())) + static_cast<int>(static_cast<unsigned>(date.month())) - 1;
}

std::string month_name(Month month) {
  if (month == kUndated) {
    return std::string(kUndatedName);
  }
  return fmt::format("{}-{:02}", month / 12, (month % 12) + 1);
}

Result<Month> parse_month(std::string_view name) {
  if (name == kUndatedName) {
    return kUndated;
  }
  const auto [first, second] = cut(name, "-");
  const int year = parse_number<int>(first).value_or(0);
  const int month = parse_number<int>(second).value_or(0);
  if (year < kFirst / 12 || year > kLast / 12 || month < 1 || month > 12) {
    return fail("'{}' is not a month such as 2027-01", name);
  }
  return (12 * year) + month - 1;
}

}  // namespace gpusleuth
