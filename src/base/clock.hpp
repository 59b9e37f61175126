#pragma once

#include <chrono>

namespace gpusleuth {

// CLOCK_MONOTONIC: it ignores clock steps, and its readings compare across processes.
using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
using Duration = Clock::duration;
using namespace std::chrono_literals;

constexpr double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

constexpr Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

// A timeout for poll(), to which a negative one means for ever. At most a minute.
int milliseconds_until(TimePoint deadline);

double unix_seconds();
double seconds_since_boot();

// The Unix time at which Clock began. It moves only when the machine's clock is set, or the machine sleeps.
double clock_origin();

// How far the machine's clock was set ahead between two such origins; 0 for what may be the error of reading them.
constexpr double clock_step(double origin_before, double origin_now) {
  const double step = origin_now - origin_before;
  if (step > 2 || step < -2) {
    return step;
  }
  return 0;
}

// Of this process and the children that it has reaped.
double process_cpu_seconds();

// Measures the CPU time of the thread that owns it.
class CpuStopwatch {
 public:
  CpuStopwatch();

  // Seconds since construction or the previous lap.
  double lap();

 private:
  double last_;
};

}  // namespace gpusleuth
