#pragma once

#include <chrono>

namespace gpusleuth {

// The clock for deadlines and intervals. It is CLOCK_MONOTONIC, so setting the machine's time does not move it, and
// readings from different processes can be compared.
using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
using Duration = Clock::duration;
using namespace std::chrono_literals;

constexpr double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

constexpr Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

// Returns the time left as a timeout for poll(): rounded up, 0 once the deadline has passed, and at most a minute. It
// is never negative, which poll() would take as "wait for ever".
int milliseconds_until(TimePoint deadline);

// The wall clock. It jumps when the machine's time is set, so use Clock to measure intervals.
double unix_seconds();

// Includes the time that the machine was suspended, as /proc/uptime does.
double seconds_since_boot();

// Returns the Unix time at which Clock read zero. It changes only when the machine's time is set or the machine is
// suspended, so comparing two results with clock_step() detects both.
double clock_origin();

// Returns the seconds by which the wall clock was set ahead between two results of clock_origin(); negative if it was
// set back. Up to 2 s counts as 0, since the two clocks are not read at the same instant.
constexpr double clock_step(double origin_before, double origin_now) {
  const double step = origin_now - origin_before;
  if (step > 2 || step < -2) {
    return step;
  }
  return 0;
}

// Returns the user and system time of this process and of the children that it has reaped.
double process_cpu_seconds();

// Measures the CPU time of one thread. Construct it and call lap() on that same thread.
class CpuStopwatch {
 public:
  CpuStopwatch();

  // Returns the CPU seconds used since construction or the previous lap.
  double lap();

 private:
  double last_;
};

}  // namespace gpusleuth
