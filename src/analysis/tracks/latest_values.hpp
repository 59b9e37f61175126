#pragma once

#include "model/readings/series.hpp"

namespace gpusleuth {

// Whether the signal is a state, a limit or a size. Its latest value still holds long after it was read, so it may be
// read only once a minute.
constexpr bool is_lasting(Signal signal) {
  using enum Signal;
  return static_cast<size_t>(signal) >= kAveragedSignals || signal == power_limit || signal == max_sm_clock ||
         signal == fb_total || signal == pcie_gen || signal == pcie_width;
}

// An entity's newest reading of each signal, for as long as the next is not overdue. Logs give signals at rates of
// their own.
class LatestValues {
 public:
  void observe(const Point& point) {
    for (const SignalInfo& about : kSignals) {
      const Signal signal = about.signal;
      if (point.values.has(signal)) {
        const double spacing = point.time - std::exchange(times_[signal], point.time);
        if (spacing > 0) {
          spacings_[signal] = spacing;
        }
        values_[signal] = point.values[signal];
      }
    }
  }

  // Returns the readings that are still fresh at `now`. `first_timeout` is the lifetime in seconds of a signal that was
  // read only once. Signals that are seldom read are kept for longer, but only while the entity gives other readings.
  [[nodiscard]] Values at(double now, double first_timeout) const {
    constexpr double kShortestTimeout = 3;
    constexpr double kLongestTimeout = 900;
    constexpr double kTimeoutIfSeldomRead = 150;
    Values fresh;
    Values seldom_read;
    bool gives_others = false;
    for (const SignalInfo& about : kSignals) {
      const Signal signal = about.signal;
      const double age = now - times_[signal];
      double timeout = first_timeout;
      if (spacings_.has(signal)) {
        timeout = std::clamp(2.5 * spacings_[signal], kShortestTimeout, kLongestTimeout);
      }
      const bool is_seldom_read = is_lasting(signal) || signal == Signal::energy || signal == Signal::thermal_violation;
      if (age <= timeout) {
        fresh[signal] = values_[signal];
        gives_others = gives_others || !is_seldom_read;
      } else if (is_seldom_read && age <= kTimeoutIfSeldomRead) {
        seldom_read[signal] = values_[signal];
      }
    }
    if (gives_others) {
      fresh.fill_from(seldom_read);
    }
    return fresh;
  }

 private:
  Values values_;
  Values times_;
  Values spacings_;  // seconds between each signal's last two readings
};

}  // namespace gpusleuth
