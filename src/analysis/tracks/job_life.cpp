#include "analysis/tracks/job_life.hpp"

namespace gpusleuth::analysis {

void JobLife::observe(const Point& point) {
  constexpr double kHighestStatus = 255;
  first_time = std::fmin(first_time, point.time);
  last_time = point.time;
  if (const double status = point.values[Signal::exit_status];
      status >= 0 && status <= kHighestStatus && !has_failed()) {
    exit_status = std::floor(status);
  }
}

bool JobLife::add_window(const WindowConditions& conditions, double seconds, GpuWorkState gpus) {
  // In bytes per second, and more than logs and heartbeats make.
  constexpr double kLightReadsOrWrites = 1e6;
  constexpr double kHeavyTraffic = 1e7;
  constexpr double kMemoryMib = 16;
  // Light I/O and a change in memory count as work only for this many seconds. A compilation shows by then, and later
  // they may be a watchdog that prepares its report.
  constexpr double kLongestDoubt = 60;
  const HostValues& values = conditions.values;
  const double disk = std::fmax(values[Signal::job_read_bytes], values[Signal::job_write_bytes]);
  const double network = std::fmax(values[Signal::network_rx_bytes], values[Signal::network_tx_bytes]);
  const bool has_weak_sign =
      disk >= kLightReadsOrWrites || std::abs(values[Signal::job_memory] - memory_mib_) >= kMemoryMib;
  const bool works = conditions.steps_advanced || gpus == GpuWorkState::may_work ||
                     std::fmax(disk, network) >= kHeavyTraffic || (has_weak_sign && now_.seconds < kLongestDoubt);
  if (works || !is_known(memory_mib_)) {
    memory_mib_ = values[Signal::job_memory];
  }
  if (works) {
    now_ = {};
  } else {
    now_.seconds += seconds;
    // A job whose CPU time is not known must not look asleep.
    const double cores = values[Signal::job_cores];
    now_.cpu_seconds += seconds * (is_known(cores) ? cores : 1);
    if (gpus == GpuWorkState::spin) {
      now_.spin_seconds += seconds;
    }
  }
  if (gpus != GpuWorkState::spin) {
    seconds_since_longest_ += seconds;
  }
  if (conditions.steps_advanced || now_.seconds >= longest_.seconds || seconds_since_longest_ > kLongestShutdown) {
    longest_ = now_;
    seconds_since_longest_ = 0;
  }
  return works;
}

}  // namespace gpusleuth::analysis
