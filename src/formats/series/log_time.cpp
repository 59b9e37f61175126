#include "formats/series/log_time.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <utility>

#include "base/strings/pattern.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"

namespace gpusleuth::series {
namespace {

constexpr double kDay = 86400;

constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

struct Digits {
  int64_t value = 0;
  size_t count = 0;

  [[nodiscard]] int small() const { return static_cast<int>(value); }
  [[nodiscard]] bool fits_two() const { return count == 1 || count == 2; }
};

Digits consume_digits(std::string_view& text) {
  Digits digits;
  for (; digits.count < 18 && !text.empty() && is_digit(text.front()); text.remove_prefix(1)) {
    digits = {(digits.value * 10) + (text.front() - '0'), digits.count + 1};
  }
  return digits;
}

bool consume_one_of(std::string_view& text, std::string_view marks) {
  const bool found = !text.empty() && std::ranges::find(marks, text.front()) != marks.end();
  text.remove_prefix(found ? 1 : 0);
  return found;
}

void skip_blanks(std::string_view& text) {
  while (consume_one_of(text, " \t")) {
  }
}

// A character such as 年, 時 or 분, which takes three bytes.
bool consume_ideograph(std::string_view& text) {
  if (text.size() < 3 || (static_cast<unsigned char>(text.front()) & 0xF0U) != 0xE0U) {
    return false;
  }
  text.remove_prefix(3);
  consume_one_of(text, " ");
  return true;
}

double consume_fraction(std::string_view& text, std::string_view marks) {
  if (text.size() < 2 || !is_digit(text[1]) || !consume_one_of(text, marks)) {
    return 0;
  }
  const Digits digits = consume_digits(text);
  return static_cast<double>(digits.value) / std::pow(10.0, static_cast<double>(digits.count));
}

std::optional<int> day_number(int year, int month, int day) {
  const std::chrono::year_month_day date{std::chrono::year(year), std::chrono::month(static_cast<unsigned>(month)),
                                         std::chrono::day(static_cast<unsigned>(day))};
  if (!date.ok() || year < 1970) {
    return std::nullopt;
  }
  return static_cast<int>(std::chrono::sys_days(date).time_since_epoch().count());
}

void take_meridiem_and_zone(std::string_view& text, Stamp& stamp) {
  if (consume_one_of(text, "Z")) {
    stamp.offset_minutes = 0;
  } else if (const int sign = text.starts_with('-') ? -1 : 1; consume_one_of(text, "+-")) {
    const Digits digits = consume_digits(text);
    const int64_t rest = consume_one_of(text, ":") ? consume_digits(text).value : 0;
    const int64_t hhmm = (digits.count > 2 ? digits.value % 10000 : digits.value * 100) + (rest % 100);
    stamp.offset_minutes = sign * static_cast<int>((hhmm / 100 * 60) + (hhmm % 100));
  }
  std::string_view rest = text;
  std::string_view word = consume_word(rest);
  if (word.empty() || is_digit(word.front())) {
    return;
  }
  if (const bool late = is_one_of(word, "PM pm p.m. μμ"); late || is_one_of(word, "AM am a.m. πμ")) {
    stamp.second = std::fmod(stamp.second, kDay / 2) + (late ? kDay / 2 : 0);
    stamp.has_meridiem = true;
    text = rest;
    word = consume_word(rest);
  }
  if (is_one_of(word, "UTC GMT")) {
    stamp.offset_minutes = 0;
    text = rest;
  } else if (word == "MSK" || (word.size() >= 3 && word.size() <= 4 && word.ends_with('T'))) {
    text = rest;  // names such as CST stand for several zones
  }
}

std::optional<Stamp> consume_unix_time(std::string_view& text) {
  std::string_view rest = text;
  const Digits digits = consume_digits(rest);
  if (digits.count != 10 && digits.count != 13) {
    return std::nullopt;
  }
  const double time =
      (static_cast<double>(digits.value) + consume_fraction(rest, ".")) / (digits.count == 13 ? 1000 : 1);
  text = rest;
  return Stamp{static_cast<int>(time / kDay), std::fmod(time, kDay), 0};
}

// "4 Mar 2025", "04-Mar-25" or "March 4, 2025".
std::optional<int> take_worded_date(std::string_view& text) {
  static const Pattern form(
      R"(^(?:(\d\d?)\.?[ -]([A-Za-z]{3})[a-z]*\.?(?:,? (\d{4})|-(\d{4}|\d\d))|([A-Z][a-z]{2})[a-z]*\.? (\d\d?),? (\d{4}))\b)");
  constexpr std::string_view kMonths = "jan feb mar apr may jun jul aug sep oct nov dec";
  const Match match = form.find(text);
  const size_t month = match ? kMonths.find(lower_case(match.text(2) + match.text(5))) : kMonths.npos;
  if (month == kMonths.npos) {
    return std::nullopt;
  }
  const int year = parse_number<int>(match.text(3) + match.text(4) + match.text(7)).value_or(0);
  text.remove_prefix(match[0].size());
  return day_number(year < 100 ? year + 2000 : year, static_cast<int>(month / 4) + 1,
                    parse_number<int>(match.text(1) + match.text(6)).value_or(0));
}

// "Fri Dec 25 12:01:24 UTC 2026", or only "Dec 25 12:01:24".
std::optional<Stamp> consume_worded_stamp(std::string_view& text) {
  constexpr std::string_view kMonths = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec";
  std::string_view rest = text;
  std::string_view month = consume_word(rest);
  const bool has_weekday = is_one_of(month, "Mon Tue Wed Thu Fri Sat Sun");
  if (has_weekday) {
    month = consume_word(rest);
  }
  const auto day = parse_number<uint8_t>(consume_word(rest));
  auto stamp = day && is_one_of(month, kMonths) ? consume_clock(rest) : std::nullopt;
  if (!day || !stamp) {
    return std::nullopt;
  }
  if (has_weekday) {
    skip_blanks(rest);
    stamp->day = day_number(consume_digits(rest).small() % 10000, static_cast<int>(kMonths.find(month) / 4) + 1, *day);
  }
  text = rest;
  return stamp;
}

}  // namespace

std::optional<int> consume_date(std::string_view& text, bool day_first) {
  std::string_view rest = text;
  skip_blanks(rest);
  const std::string_view start = rest;
  const Digits first = consume_digits(rest);
  std::optional<int> day;
  if (first.count <= 2 && std::ranges::any_of(rest.substr(0, 3), is_letter)) {
    rest = start;
    day = take_worded_date(rest);
  } else if (first.count == 8) {
    day = day_number(first.small() / 10000, first.small() / 100 % 100, first.small() % 100);
  } else {
    const bool slashes = rest.starts_with('/');
    const auto take_part = [&] {
      if (consume_one_of(rest, "/.-") || consume_ideograph(rest)) {
        return consume_digits(rest);
      }
      return Digits{};
    };
    const Digits second = take_part();
    const Digits third = take_part();
    consume_ideograph(rest);
    if (first.count == 4 && second.fits_two() && third.fits_two()) {
      day = day_number(first.small(), second.small(), third.small());
    } else if (first.fits_two() && second.fits_two() && (third.count == 2 || third.count == 4)) {
      const int year = third.small() + (third.count == 2 ? 2000 : 0);
      const bool leads = first.value > 12 || ((day_first || !slashes) && second.value <= 12);
      if (leads) {
        day = day_number(year, second.small(), first.small());
      } else {
        day = day_number(year, first.small(), second.small());
      }
    }
  }
  if (day) {
    text = rest;
  }
  return day;
}

std::optional<Stamp> consume_clock(std::string_view& text) {
  std::string_view rest = text;
  skip_blanks(rest);
  const Digits hour = consume_digits(rest);
  const std::string_view mark = rest.starts_with('.') ? "." : ":";
  const auto take_part = [&] {
    if (consume_one_of(rest, mark) || consume_ideograph(rest)) {
      return consume_digits(rest);
    }
    return Digits{};
  };
  const Digits minute = take_part();
  const Digits second = take_part();
  const bool has_seconds = second.count == 2;
  if (!hour.fits_two() || minute.count != 2 || hour.value > 23 || minute.value > 59 || second.value > 60 ||
      (!has_seconds && (second.count != 0 || mark == "." || rest.starts_with('.')))) {
    return std::nullopt;
  }
  consume_ideograph(rest);
  Stamp stamp{.second = (hour.small() * 3600) + (minute.small() * 60) + second.small() + consume_fraction(rest, ".,"),
              .has_seconds = has_seconds};
  take_meridiem_and_zone(rest, stamp);
  text = rest;
  return stamp;
}

std::optional<Stamp> consume_stamp(std::string_view& text, bool day_first) {
  std::string_view rest = text;
  skip_blanks(rest);
  consume_one_of(rest, "[");
  std::string_view dated = rest;
  const auto day = consume_date(dated, day_first);
  consume_one_of(dated, "T_,");
  auto stamp = day ? consume_clock(dated) : std::nullopt;
  if (stamp) {
    stamp->day = day;
    rest = dated;
  }
  for (const auto consume : {consume_clock, consume_unix_time, consume_worded_stamp}) {
    if (!stamp) {
      stamp = consume(rest);
    }
  }
  if (stamp) {
    consume_one_of(rest, "]");
    consume_one_of(rest, ":,");
    text = rest;
  }
  return stamp;
}

std::optional<Stamp> parse_serial_date(std::string_view cell) {
  constexpr int kDaysTo1970 = 25569;
  const Digits days = consume_digits(cell);
  const size_t decimals = cell.size();
  const double fraction = consume_fraction(cell, ".,");
  if (days.value < 40000 || days.value >= 60000 || decimals < 6 || !cell.empty()) {
    return std::nullopt;
  }
  const double steps = decimals > 9 ? 1000 : 1;
  return Stamp{days.small() - kDaysTo1970, std::round(fraction * kDay * steps) / steps};
}

DateOrder order_of_date(std::string_view text) {
  const Digits first = consume_digits(text);
  const Digits second = consume_one_of(text, "/") ? consume_digits(text) : Digits{};
  if (!first.fits_two() || !second.fits_two() || !text.starts_with('/') || first.value == second.value) {
    return DateOrder::plain;
  }
  if (first.value > 12 || second.value > 12) {
    if (first.value > 12) {
      return DateOrder::day_first;
    }
    return DateOrder::month_first;
  }
  return DateOrder::either;
}

std::optional<Stamp> stamp_of(const CivilTime& time) {
  const auto day = day_number(time.year, time.month, time.day);
  if (!day || time.hour > 23 || time.minute > 59 || time.second >= 61) {
    return std::nullopt;
  }
  return Stamp{day, (time.hour * 3600) + (time.minute * 60) + time.second, time.offset_minutes};
}

void Timeline::count_midnights(double second) {
  // A shorter step back is the end of summer time, or a clock that was set.
  constexpr double kLongestStepBack = 7200;
  constexpr double kLongestStep = 900;
  // A clock that goes on from the one before the last shows that the last was torn.
  const double since_before_last = second - before_last_.second;
  if (since_before_last >= 0 && since_before_last <= kLongestStep &&
      std::abs(second - last_.second) > kLongestStepBack) {
    last_ = before_last_;
  }
  before_last_ = last_;
  last_ = {last_.midnights + (last_.second - second > kLongestStepBack ? 1 : 0), second};
}

double Timeline::place(const Stamp& stamp, std::optional<size_t> series) {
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
