#pragma once

// Dates and times as logs print them, in any locale.

#include <optional>
#include <string_view>

#include "formats/series/local_clock.hpp"
#include "formats/series/log_parser.hpp"

namespace gpusleuth::series {

struct Stamp {
  std::optional<int> day;  // since 1970
  double second = 0;       // of that day
  std::optional<int> offset_minutes;
  bool has_seconds = true;
  bool has_meridiem = false;
};

inline TimeBase time_base_of(const std::optional<Stamp>& stamp) {
  if (!stamp) {
    return TimeBase::counted;
  }
  if (stamp->day) {
    return TimeBase::absolute;
  }
  return TimeBase::relative;
}

// Nothing for a date or a time that does not exist.
std::optional<Stamp> stamp_of(const CivilTime& time);

// Each removes what it reads from the start of the text, and nothing if it fails. `day_first` decides what 03/04/25 is.
std::optional<int> consume_date(std::string_view& text, bool day_first = false);
std::optional<Stamp> consume_clock(std::string_view& text);

// A clock with or without a date, what `date` and `ts` print, or Unix time; bare or in brackets.
std::optional<Stamp> consume_stamp(std::string_view& text, bool day_first = false);

// The days since 1900 by which a spreadsheet counts, with more decimals than a clock in seconds is written with.
std::optional<Stamp> parse_serial_date(std::string_view cell);

// What the date at the start of a text shows of its locale. Only one with slashes and the year last leaves a doubt.
enum class DateOrder : uint8_t { plain, day_first, month_first, either };
DateOrder order_of_date(std::string_view text);

// Turns a log's stamps into times. Where they name no day, it counts the midnights.
class Timeline {
 public:
  explicit Timeline(std::optional<int> first_day = std::nullopt) : day_(first_day) {}

  // Give it the stamps in the order of their rows. Rows with the same `series` are known never to share a moment.
  double place(const Stamp& stamp, std::optional<size_t> series = std::nullopt);

 private:
  struct Clock {
    int midnights = 0;
    double second = kUnknown;
  };

  void count_midnights(double second);

  std::optional<int> day_;
  Clock last_;
  Clock before_last_;
  LocalClock local_;
};

}  // namespace gpusleuth::series
