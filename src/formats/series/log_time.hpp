#pragma once

// Turns the times that a log's rows show into the times of its points.

#include <optional>

#include "base/strings/date_parser.hpp"
#include "formats/series/local_clock.hpp"
#include "formats/series/log_parser.hpp"

namespace gpusleuth::series {

using gpusleuth::consume_stamp;
using gpusleuth::DateOrder;
using gpusleuth::order_of_date;

// The time base of a log whose rows start like this. Pass nothing for a row without a time.
TimeBase time_base_of(const std::optional<Stamp>& stamp);

// Follows the stamps of one log. Where they name no day, it counts the midnights that have passed.
class LogClock {
 public:
  // `first_day` is in days since 1970, for a log that has its date only in a banner.
  explicit LogClock(std::optional<int> first_day = std::nullopt) : day_(first_day) {}

  // Returns Unix seconds, or the seconds since the first midnight while no day is known. Call it in the order of the
  // rows. `series` is as for LocalClock::place().
  double place(const Stamp& stamp, std::optional<size_t> series = std::nullopt);

 private:
  struct ClockReading {
    int midnights = 0;
    double second = kUnknown;
  };

  void count_midnights(double second);

  std::optional<int> day_;
  ClockReading last_;
  ClockReading before_last_;
  LocalClock local_;
};

}  // namespace gpusleuth::series
