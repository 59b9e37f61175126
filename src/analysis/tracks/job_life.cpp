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

bool JobLife::add_window(const Surroundings& around, double seconds, GpuActivity gpus) {
  // More than logs and heartbeats make.
  constexpr double kLightReadsOrWrites = 1e6;
  constexpr double kHeavyTraffic = 1e7;
  constexpr double kMemoryMib = 16;
  // A compilation would have shown before this. After it, a watchdog reads and allocates a little for its report.
  constexpr double kLongestDoubt = 60;
  const HostValues& values = around.values;
  const double disk = std::fmax(values[Signal::job_read_bytes], values[Signal::job_write_bytes]);
  const double network = std::fmax(values[Signal::network_rx_bytes], values[Signal::network_tx_bytes]);
  const bool has_weak_sign =
      disk >= kLightReadsOrWrites || std::abs(values[Signal::job_memory] - memory_mib_) >= kMemoryMib;
  const bool works = around.steps_advanced || gpus == GpuActivity::may_work ||
                     std::fmax(disk, network) >= kHeavyTraffic || (has_weak_sign && now_.seconds < kLongestDoubt);
  if (works || !is_known(memory_mib_)) {
    memory_mib_ = values[Signal::job_memory];
  }
  if (works) {
    now_ = {};
  } else {
    now_.seconds += seconds;
    now_.cpu_seconds += seconds * (values.has(Signal::job_cores) ? values[Signal::job_cores] : 1);
    if (gpus == GpuActivity::spin) {
      now_.spin_seconds += seconds;
    }
  }
  if (gpus != GpuActivity::spin) {
    seconds_since_longest_ += seconds;
  }
  if (around.steps_advanced || now_.seconds >= longest_.seconds || seconds_since_longest_ > kLongestShutdown) {
    longest_ = now_;
    seconds_since_longest_ = 0;
  }
  return works;
}

}  // namespace gpusleuth::analysis
