#include "base/clock.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <ctime>
#include <utility>

namespace gpusleuth {
namespace {

double read_clock(clockid_t clock) {
  timespec time{};
  (void)clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

double seconds_of(timeval time) { return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_usec) / 1e6); }

}  // namespace

int milliseconds_until(TimePoint deadline) {
  const TimePoint now = Clock::now();
  return static_cast<int>(
      std::chrono::ceil<std::chrono::milliseconds>(std::clamp(deadline, now, now + 1min) - now).count());
}

double unix_seconds() { return read_clock(CLOCK_REALTIME); }

double seconds_since_boot() { return read_clock(CLOCK_BOOTTIME); }

double clock_origin() { return unix_seconds() - to_seconds(Clock::now().time_since_epoch()); }

double process_cpu_seconds() {
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  return read_clock(CLOCK_PROCESS_CPUTIME_ID) + seconds_of(children.ru_utime) + seconds_of(children.ru_stime);
}

CpuStopwatch::CpuStopwatch() : last_(read_clock(CLOCK_THREAD_CPUTIME_ID)) {}

double CpuStopwatch::lap() {
  const double now = read_clock(CLOCK_THREAD_CPUTIME_ID);
  return now - std::exchange(last_, now);
}

}  // namespace gpusleuth
