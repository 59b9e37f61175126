#pragma once

#include <algorithm>
#include <atomic>
#include <optional>
#include <string>
#include <utility>

#include "base/clock.hpp"

namespace gpusleuth {

// The time between two reads of a group of fields. The CPU budget chooses one from the shortest to the longest.
struct Periods {
  Duration shortest{};
  Duration longest = 30s;

  // Nothing is read more often than once a tick.
  [[nodiscard]] Periods at_least(Duration tick) const { return {std::max(shortest, tick), std::max(longest, tick)}; }
};

// For a group that the budget must not slow.
inline constexpr Periods kEveryTick{0s, 0s};

// How often one group of fields is read. Its reader reports the cost; the CPU budget sets the period.
struct SamplingPace {
  SamplingPace(std::string source_name, std::string group_name, Periods periods, bool is_vital)
      : source(std::move(source_name)),
        group(std::move(group_name)),
        wanted(periods.shortest),
        longest(periods.longest),
        vital(is_vital),
        period(periods.shortest) {}

  const std::string source;
  const std::string group;
  const Duration wanted;
  const Duration longest;
  const bool vital;  // slowed last, because a lost GPU is noticed through it

  std::atomic<Duration> period;
  std::atomic<double> cost_seconds = 0;
  std::atomic<double> real_interval_seconds = 0;  // 0 until it has been read twice
};

// When one reader is next due, and what its reads have cost.
class Cadence {
 public:
  [[nodiscard]] bool due(TimePoint tick) const { return tick + 1ms >= next_; }
  [[nodiscard]] TimePoint next() const { return next_; }

  // A period that is no multiple of the tick is kept on average. `phase` shortens the first wait, so that
  // readers with one period take turns.
  void started(TimePoint tick, Duration period, double phase = 1) {
    if (last_start_) {
      blend(interval_, to_seconds(tick - *last_start_));
    }
    const Duration first_wait = last_start_ ? period : from_seconds(to_seconds(period) * phase);
    if (last_start_ && next_ + period > tick) {
      next_ = next_ + period;
    } else {
      next_ = tick + first_wait;
    }
    last_start_ = tick;
  }

  // Makes the next read due once `rest` has passed since the last, if it is not due sooner anyway.
  void bring_forward(Duration rest) {
    if (last_start_) {
      next_ = std::min(next_, *last_start_ + rest);
    }
  }

  // The first read is not counted: it pays for set-up.
  void finished(double cpu_seconds) {
    if (std::exchange(warm_, true)) {
      blend(cost_, cpu_seconds);
    }
  }

  [[nodiscard]] double cost() const { return cost_; }
  [[nodiscard]] double interval() const { return interval_; }

 private:
  static void blend(double& average, double value) { average = average == 0 ? value : (0.7 * average) + (0.3 * value); }

  TimePoint next_;
  std::optional<TimePoint> last_start_;
  bool warm_ = false;
  double cost_ = 0;
  double interval_ = 0;
};

}  // namespace gpusleuth
