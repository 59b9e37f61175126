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
