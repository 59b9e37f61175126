// The calendar is std::chrono's, and the names of months and weekdays are strptime()'s. The numbers are scanned here,
// because strptime() does not say how many digits it read, and reads no fractions. The count of digits is what tells
// a year from a day, and a whole time from a torn one or from a row of readings.

#include "base/strings/date_parser.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <ctime>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

constexpr double kSecondsPerDay = 86400;

constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// A run of digits. `count` is 0 where there was none.
struct Digits {
  int64_t value = 0;
  size_t count = 0;

  [[nodiscard]] int as_int() const { return static_cast<int>(value); }
  [[nodiscard]] bool has_one_or_two() const { return count == 1 || count == 2; }
};

Digits consume_digits(std::string_view& text) {
  constexpr size_t kMostDigits = 18;  // more could overflow
  Digits digits;
  for (; digits.count < kMostDigits && !text.empty() && is_digit(text.front()); text.remove_prefix(1)) {
    digits = {(digits.value * 10) + (text.front() - '0'), digits.count + 1};
  }
  return digits;
}

bool consume_one_of(std::string_view& text, std::string_view marks) {
  if (text.empty() || std::ranges::find(marks, text.front()) == marks.end()) {
    return false;
  }
  text.remove_prefix(1);
  return true;
}

void skip_blanks(std::string_view& text) {
  while (consume_one_of(text, " \t")) {
  }
}

// Removes a character such as 年, 時 or 분, which takes three bytes, and a blank after it.
bool consume_ideograph(std::string_view& text) {
  if (text.size() < 3 || (static_cast<unsigned char>(text.front()) & 0xF0U) != 0xE0U) {
    return false;
  }
  text.remove_prefix(3);
  consume_one_of(text, " ");
  return true;
}

// Reads a later field of a date or a clock, with the separator before it.
Digits consume_field(std::string_view& text, std::string_view separators) {
  if (consume_one_of(text, separators) || consume_ideograph(text)) {
    return consume_digits(text);
  }
  return {};
}

// Reads a decimal mark and the digits after it. Returns 0 if there are none.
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

// Returns 0, which day_number() refuses, unless the year has two or four digits.
int full_year(Digits year) {
  if (year.count == 2) {
    return 2000 + year.as_int();
  }
  if (year.count == 4) {
    return year.as_int();
  }
  return 0;
}

// Reads the first three letters of `word` as the English name of a month (format "%b") or of a weekday ("%a").
std::optional<tm> parse_name(std::string_view word, const char* format) {
  if (word.size() < 3 || !is_letter(word.front())) {
    return std::nullopt;
  }
  const std::array<char, 4> letters{word[0], word[1], word[2], '\0'};
  tm parts{};
  if (strptime(letters.data(), format, &parts) == nullptr) {
    return std::nullopt;
  }
  return parts;
}

// Reads "Mar", "Sept." or "March". Returns 1 to 12, or 0 for any other word.
int consume_month_name(std::string_view& text) {
  const std::optional<tm> parts = parse_name(text, "%b");
  if (!parts) {
    return 0;
  }
  text = std::string_view(std::ranges::find_if_not(text, is_letter), text.end());
  consume_one_of(text, ".");
  return parts->tm_mon + 1;
}

// Reads the rest of "4 Mar 2025" or "04-Mar-25" after its `day`, or all of "March 4, 2025" if `day` has no digits.
std::optional<int> consume_worded_date(Digits day, std::string_view& text) {
  const bool is_month_first = day.count == 0;
  if (!is_month_first) {
    consume_one_of(text, ".");
    consume_one_of(text, " -");
  }
  const int month = consume_month_name(text);
  if (is_month_first && consume_one_of(text, " ")) {
    day = consume_digits(text);
  }
  consume_one_of(text, ",");
  // After a blank, two digits are the hour of a date without a year.
  const bool may_be_short_year = text.starts_with('-');
  const Digits year = consume_field(text, " -");
  if (!day.has_one_or_two() || (year.count != 4 && !may_be_short_year)) {
    return std::nullopt;
  }
  return day_number(full_year(year), month, day.as_int());
}

// Reads the rest of a date of three numbers, after the `first`.
std::optional<int> consume_numeric_date(Digits first, std::string_view& text, bool day_first) {
  const bool has_slashes = text.starts_with('/');
  const Digits second = consume_field(text, "/.-");
  const Digits third = consume_field(text, "/.-");
  consume_ideograph(text);
  if (first.count == 4 && second.has_one_or_two() && third.has_one_or_two()) {
    return day_number(first.as_int(), second.as_int(), third.as_int());
  }
  if (!first.has_one_or_two() || !second.has_one_or_two()) {
    return std::nullopt;
  }
  // Locales that write dots or dashes put the day first.
  if (first.value > 12 || ((day_first || !has_slashes) && second.value <= 12)) {
    return day_number(full_year(third), second.as_int(), first.as_int());
  }
  return day_number(full_year(third), first.as_int(), second.as_int());
}

// Reads "Z", "+08", "+0800" or "-03:30". Returns the minutes east of UTC.
std::optional<int> consume_offset(std::string_view& text) {
  if (consume_one_of(text, "Z")) {
    return 0;
  }
  const int sign = text.starts_with('-') ? -1 : 1;
  if (text.size() < 2 || !is_digit(text[1]) || !consume_one_of(text, "+-")) {
    return std::nullopt;
  }
  const Digits digits = consume_digits(text);
  int64_t hours = digits.value;
  int64_t minutes = 0;
  if (digits.count > 2) {
    hours = digits.value / 100 % 100;
    minutes = digits.value % 100;
  }
  if (consume_one_of(text, ":")) {
    minutes += consume_digits(text).value % 100;
  }
  return sign * static_cast<int>((hours * 60) + minutes);
}

// Reads the words that may follow a clock: AM or PM, an offset, and the name of a zone.
void consume_clock_suffixes(std::string_view& text, Stamp& stamp) {
  std::string_view rest = text;
  std::string_view word = consume_word(rest);
  if (word.empty() || is_digit(word.front())) {
    return;
  }
  const auto accept_word = [&] {
    text = rest;
    word = consume_word(rest);
  };
  if (const bool is_pm = is_one_of(word, "PM pm p.m. μμ"); is_pm || is_one_of(word, "AM am a.m. πμ")) {
    stamp.second = std::fmod(stamp.second, kSecondsPerDay / 2);
    if (is_pm) {
      stamp.second += kSecondsPerDay / 2;
    }
    accept_word();
  }
  // In the middle of a line, a short word such as "-10" is a reading.
  if (std::string_view unread = word; !stamp.offset_minutes && (word.size() >= 5 || rest.empty())) {
    if (const std::optional<int> offset = consume_offset(unread); offset && unread.empty()) {
      stamp.offset_minutes = offset;
      accept_word();
    }
  }
  if (is_one_of(word, "UTC GMT")) {
    stamp.offset_minutes = stamp.offset_minutes.value_or(0);
    accept_word();
  } else if (word == "MSK" || (word.size() >= 3 && word.size() <= 4 && word.ends_with('T'))) {
    stamp.has_ambiguous_zone = !stamp.offset_minutes;
    accept_word();
  }
}

std::optional<Stamp> consume_unix_time(std::string_view& text) {
  constexpr size_t kDigitsOfSeconds = 10;
  constexpr size_t kDigitsOfMilliseconds = 13;
  std::string_view rest = text;
  const Digits digits = consume_digits(rest);
  if (digits.count != kDigitsOfSeconds && digits.count != kDigitsOfMilliseconds) {
    return std::nullopt;
  }
  double time = static_cast<double>(digits.value) + consume_fraction(rest, ".");
  if (digits.count == kDigitsOfMilliseconds) {
    time /= 1000;
  }
  text = rest;
  return Stamp{static_cast<int>(time / kSecondsPerDay), std::fmod(time, kSecondsPerDay), 0};
}

// Reads "Fri Dec 25 12:01:24 UTC 2026" as `date` prints it, or "Dec 25 12:01:24" as `ts` does.
std::optional<Stamp> consume_worded_stamp(std::string_view& text) {
  std::string_view rest = text;
  std::string_view word = consume_word(rest);
  const bool has_weekday = word.size() == 3 && parse_name(word, "%a");
  if (has_weekday) {
    word = consume_word(rest);
  }
  const auto day = parse_number<uint8_t>(consume_word(rest));
  if (!day || word.size() != 3) {
    return std::nullopt;
  }
  std::optional<Stamp> stamp = consume_clock(rest);
  const int month = consume_month_name(word);
  if (!stamp || month == 0) {
    return std::nullopt;
  }
  if (has_weekday) {
    skip_blanks(rest);
    stamp->day = day_number(consume_digits(rest).as_int() % 10000, month, *day);
  }
  text = rest;
  return stamp;
}

std::optional<Stamp> consume_date_and_clock(std::string_view& text, bool day_first) {
  std::string_view rest = text;
  const std::optional<int> day = consume_date(rest, day_first);
  if (!day) {
    return std::nullopt;
  }
  consume_one_of(rest, "T_,");
  std::optional<Stamp> stamp = consume_clock(rest);
  if (stamp) {
    stamp->day = day;
    text = rest;
  }
  return stamp;
}

}  // namespace

std::optional<int> consume_date(std::string_view& text, bool day_first) {
  std::string_view rest = text;
  skip_blanks(rest);
  const Digits first = consume_digits(rest);
  std::optional<int> day;
  if (first.count <= 2 && std::ranges::any_of(rest.substr(0, 3), is_letter)) {
    day = consume_worded_date(first, rest);
  } else if (first.count == 8) {
    day = day_number(first.as_int() / 10000, first.as_int() / 100 % 100, first.as_int() % 100);
  } else {
    day = consume_numeric_date(first, rest, day_first);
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
  const std::string_view separator = rest.starts_with('.') ? "." : ":";
  const Digits minute = consume_field(rest, separator);
  const Digits second = consume_field(rest, separator);
  if (!hour.has_one_or_two() || minute.count != 2 || hour.value > 23 || minute.value > 59 || second.value > 60) {
    return std::nullopt;
  }
  // "12:05:1" is torn, "12.50" is a number, and "17:35.5" is a spreadsheet's minutes and seconds.
  const bool has_seconds = second.count == 2;
  if (!has_seconds && (second.count != 0 || separator == "." || rest.starts_with('.'))) {
    return std::nullopt;
  }
  consume_ideograph(rest);
  Stamp stamp{.has_seconds = has_seconds};
  stamp.second = (hour.as_int() * 3600) + (minute.as_int() * 60) + second.as_int() + consume_fraction(rest, ".,");
  stamp.offset_minutes = consume_offset(rest);
  consume_clock_suffixes(rest, stamp);
  text = rest;
  return stamp;
}

std::optional<Stamp> consume_stamp(std::string_view& text, bool day_first) {
  std::string_view rest = text;
  skip_blanks(rest);
  consume_one_of(rest, "[");
  std::optional<Stamp> stamp = consume_date_and_clock(rest, day_first);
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
  const size_t fraction_length = cell.size();  // with its decimal mark
  const double fraction = consume_fraction(cell, ".,");
  if (days.value < 40000 || days.value >= 60000 || fraction_length < 6 || !cell.empty()) {
    return std::nullopt;
  }
  // Only with nine decimals or more does the number hold milliseconds.
  const double steps_per_second = fraction_length > 9 ? 1000 : 1;
  return Stamp{days.as_int() - kDaysTo1970,
               std::round(fraction * kSecondsPerDay * steps_per_second) / steps_per_second};
}

DateOrder order_of_date(std::string_view text) {
  const Digits first = consume_digits(text);
  if (!first.has_one_or_two() || !consume_one_of(text, "/")) {
    return DateOrder::plain;
  }
  const Digits second = consume_digits(text);
  if (!second.has_one_or_two() || !text.starts_with('/') || first.value == second.value) {
    return DateOrder::plain;
  }
  if (first.value > 12) {
    return DateOrder::day_first;
  }
  if (second.value > 12) {
    return DateOrder::month_first;
  }
  return DateOrder::either;
}

}  // namespace gpusleuth
