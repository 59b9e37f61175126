#include "formats/series/local_clock.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace gpusleuth::series {
namespace {

constexpr double kHour = 3600;
constexpr double kSecondsInDay = 86400;
// The rows of several hosts may be out of order by this much.
constexpr double kJitter = 60;

double hour_of(double reading) { return std::floor(reading / kHour) * kHour; }

// Summer time ends in the night from Saturday to Sunday, in October or November, or in March or April in the southern
// hemisphere.
bool may_end_summer_time(double reading, bool is_dated) {
  using namespace std::chrono;
  if (std::fmod(reading + kHour, kSecondsInDay) >= 5 * kHour) {
    return false;
  }
  const sys_days day{days(static_cast<int>((reading + kHour) / kSecondsInDay))};
  const month in = year_month_day(day).month();
  return !is_dated || (weekday(day) == Sunday && (in == March || in == April || in == October || in == November));
}

}  // namespace

// Notes in which direction the log runs. If it runs forward, and then goes from the end of an hour back to its start,
// that hour is repeated in the log's zone.
void LocalClock::track_order(double reading, bool may_repeat_hour) {
  constexpr size_t kMostRepeatedHours = 64;
  constexpr double kQuarter = kHour / 4;
  const double last = last_reading_.value_or(reading);
  const double step = reading - last;
  if (!last_reading_) {
    run_start_ = reading;
  }
  last_reading_ = reading;
  if (step != 0) {
    ++steps_;
  }
  if (step >= -kJitter) {
    drift_ += std::min(step, kQuarter);
    return;
  }
  const double hour = hour_of(reading);
  const bool is_in_order = steps_ > 1 && steps_back_ * 8 < steps_ && drift_ > 0;
  const bool is_next_series = std::abs(reading - run_start_) <= kJitter;
  if (may_repeat_hour && is_in_order && !is_next_series && hour_of(last) == hour && step < -2 * kQuarter &&
      repeated_hours_.size() < kMostRepeatedHours && std::ranges::count(repeated_hours_, hour) == 0) {
    repeated_hours_.push_back(hour);
  }
  drift_ += std::max(step, -kQuarter);
  run_start_ = reading;
  ++steps_back_;
}

LocalMoments LocalClock::moments_of(double reading, bool is_dated) {
  LocalMoments moments{reading, reading};
  if (is_dated) {
    moments = local_moments(reading);
  }
  track_order(reading, moments.earlier == moments.later && may_end_summer_time(reading, is_dated));
  // If the log shows an hour that this machine's zone skips, the log's clock was not moved. Its offset then stays as it
  // was, or the next hour would fall on this one.
  if (moments.is_skipped && !unskipped_hour_) {
    unskipped_hour_ = hour_of(reading);
    unskipped_offset_ = reading - moments.earlier;
  }
  if (unskipped_hour_ && reading >= *unskipped_hour_) {
    moments.earlier = moments.later = reading - unskipped_offset_;
  }
  for (const double hour : repeated_hours_) {
    if (reading >= hour + kHour) {
      moments.earlier += kHour;
    }
    if (reading >= hour) {
      moments.later += kHour;
    }
  }
  return moments;
}

// Of the two moments of a repeated hour, returns the one that comes next in the direction in which the log runs.
double LocalClock::choose(const LocalMoments& moments, std::optional<size_t> series) {
  double direction = 1;
  double near = moments.earlier;
  double far = moments.later;
  if (runs_back_) {
    direction = -1;
    std::swap(near, far);
  }
  const auto comes_next = [&](double time) {
    if (series && last_of_series_.contains(*series)) {
      return direction * (time - last_of_series_.at(*series)) > 0;
    }
    return direction * (time - last_time_) >= -kJitter;
  };
  double time = near;
  if (!comes_next(near) && comes_next(far)) {
    time = far;
  }
  if (series) {
    last_of_series_[*series] = time;
  }
  return time;
}

double LocalClock::place(double reading, bool is_dated, std::optional<size_t> series) {
  const LocalMoments moments = moments_of(reading, is_dated);
  if (moments.earlier == moments.later) {
    runs_back_ = drift_ < -kJitter;
    last_time_ = moments.earlier;
  } else {
    last_time_ = choose(moments, series);
  }
  return last_time_;
}

}  // namespace gpusleuth::series
