#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "base/clock.hpp"
#include "sources/nvidia/nvml_query.hpp"

namespace gpusleuth {

// The profiling fields of one GPU or MIG instance, from Hopper on. Unlike DCGM's older way, GPM needs no
// privilege and does not lock out profilers.
class GpmSampler {
 public:
  // Takes a sample, and returns the means since the latest earlier sample that is old enough. The driver renews its
  // counters every 100 ms, and two samples that are closer give zeros. So calls that are 100 ms apart each cover the
  // last 200 ms.
  //
  // Returns nothing while no sample is old enough, and empty readings if the driver fails. `instance` is the id of a
  // MIG instance, or absent for the whole GPU.
  std::optional<Readings> sample(NvmlQuery& query, std::optional<unsigned> instance);

 private:
  struct Free {
    const nvml::Api* api;
    void operator()(nvml::GpmSample sample) const { api->gpm_free(sample); }
  };
  struct TimedSample {
    std::unique_ptr<nvml::GpmSampleTag, Free> sample;
    TimePoint time;
  };

  std::deque<TimedSample> samples_;  // the oldest first
};

}  // namespace gpusleuth
