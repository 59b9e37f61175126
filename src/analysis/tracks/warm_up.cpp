#include "analysis/tracks/warm_up.hpp"

namespace gpusleuth::analysis {

void WarmUp::observe(double time, double seconds, const GpuValues& sample, bool may_begin) {
  // Less than a CUDA context takes.
  constexpr double kSmallestGrowthMib = 32;
  if (may_begin) {
    first_time_ = std::fmin(first_time_, time);
    if (!is_known(first_mib_)) {
      first_mib_ = sample[Signal::fb_used];
    }
    if (sample[Signal::fb_used] >= first_mib_ + kSmallestGrowthMib) {
      note_start(first_time_);
    }
    // NVML's utilisation is the first to show work, since it looks back the least.
    const double util = std::fmax(sample[Signal::gpu_util], utilization_of(sample));
    if (util >= kQuietUtil) {
      // Loading the weights is a blip of work, so the next work after a rest begins the warm-up again.
      if (saw_start() && rest_seconds_ >= kWarmUpSeconds) {
        extend(time + kWarmUpSeconds);
      }
      rest_seconds_ = 0;
    } else if (is_known(util)) {
      rest_seconds_ += seconds;
    }
  }
  // Profiling fields that are read less often than the samples come still show the start.
  constexpr double kLaggingPoints = 20;
  if (time < latest_end_ && time >= end_ && sample[Signal::gpu_util] - utilization_of(sample) > kLaggingPoints) {
    end_ = std::nextafter(time, latest_end_);
  }
  is_in_window_ = is_in_window_ || time < end_;
}

void WarmUp::extend(double time) {
  end_ = std::fmax(end_, time);
  latest_end_ = end_ + kWarmUpSeconds;
  is_in_window_ = true;
}

void WarmUp::leave_out(TimeBreakdown& breakdown, double now) const {
  if (now - start_ <= kLongestStartup) {
    // What began earlier holds the time of the job that had the GPU before.
    breakdown.count_as_startup(
        [&](const TreePath& /*path*/, const Tally& tally) { return tally.first >= start_ - kWindowSeconds; });
  }
}

}  // namespace gpusleuth::analysis
