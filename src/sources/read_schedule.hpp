#pragma once

#include <algorithm>
#include <atomic>
#include <optional>
#include <string>
#include <utility>

#include "base/clock.hpp"

namespace gpusleuth {

// The time between two reads of a group of fields. The CPU budget chooses one from the shortest to the longest.
struct PeriodRange {
  Duration shortest{};
  Duration longest = 30s;

  // Raises both bounds to `tick`, since nothing is read more often than once a tick.
  [[nodiscard]] PeriodRange at_least(Duration tick) const {
    return {std::max(shortest, tick), std::max(longest, tick)};
  }
};

// For a group that the budget must not slow.
inline constexpr PeriodRange kEveryTick{0s, 0s};

// How often one group of fields is read. Its reader reports the cost, and the CPU budget sets the period. Any thread
// may use it.
struct ReadSchedule {
  ReadSchedule(std::string source_name, std::string group_name, PeriodRange periods, bool essential)
      : source(std::move(source_name)),
        group(std::move(group_name)),
        wanted(periods.shortest),
        longest(periods.longest),
        is_essential(essential),
        period(periods.shortest) {}

  const std::string source;
  const std::string group;
  const Duration wanted;    // the period while the budget allows it
  const Duration longest;   // the longest period that the budget may choose
  const bool is_essential;  // it is slowed last, because a lost GPU is noticed through it

  std::atomic<Duration> period;                   // set by the CPU budget
  std::atomic<double> cost_seconds = 0;           // CPU time of one read, as a moving average
  std::atomic<double> real_interval_seconds = 0;  // measured between reads; 0 until it has been read twice
};

// Tracks when one reader is next due, and what its reads have cost. It needs outside locking.
class ReadTimer {
 public:
  [[nodiscard]] bool due(TimePoint tick) const { return tick + 1ms >= next_; }
  [[nodiscard]] TimePoint next() const { return next_; }

  // Records that a read began at `tick`. A period that is no multiple of the tick is kept on average. The first wait is
  // `phase` times the period, so that readers with the same period can take turns.
  void started(TimePoint tick, Duration period, double phase = 1) {
    if (last_start_) {
      blend(interval_, to_seconds(tick - *last_start_));
      next_ += period;
      if (next_ <= tick) {
        next_ = tick + period;
      }
    } else {
      next_ = tick + from_seconds(to_seconds(period) * phase);
    }
    last_start_ = tick;
  }

  // Makes the next read due once `rest` has passed since the last, if it is not due sooner anyway.
  void bring_forward(Duration rest) {
    if (last_start_) {
      next_ = std::min(next_, *last_start_ + rest);
    }
  }

  // Records the CPU time of a read. The first read is not counted, because it pays for set-up.
  void finished(double cpu_seconds) {
    if (std::exchange(warm_, true)) {
      blend(cost_, cpu_seconds);
    }
  }

  // Moving averages, in seconds, of a read's CPU time and of the time between reads. Both are 0 at first.
  [[nodiscard]] double cost() const { return cost_; }
  [[nodiscard]] double interval() const { return interval_; }

 private:
  static void blend(double& average, double value) {
    if (average == 0) {
      average = value;
    } else {
      average = (0.7 * average) + (0.3 * value);
    }
  }

  TimePoint next_;
  std::optional<TimePoint> last_start_;
  bool warm_ = false;
  double cost_ = 0;
  double interval_ = 0;
};

}  // namespace gpusleuth
