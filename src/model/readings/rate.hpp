#pragma once

#include <optional>
#include <utility>

#include "base/clock.hpp"

namespace gpusleuth {

// Turns successive values of a counter into a rate. A first value, a gap and a counter that fell give none.
class Rate {
 public:
  // Returns the growth per second since the last call.
  std::optional<double> update(std::optional<double> value, TimePoint now) {
    const auto previous = std::exchange(value_, value);
    const double elapsed = to_seconds(now - std::exchange(time_, now));
    if (!value || !previous || *value < *previous || elapsed <= 0) {
      return std::nullopt;
    }
    return (*value - *previous) / elapsed;
  }

 private:
  std::optional<double> value_;
  TimePoint time_;
};

}  // namespace gpusleuth
