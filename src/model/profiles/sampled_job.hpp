#pragma once

// The sampled stacks of a whole run, summed up. Its size does not grow with the run's length.

#include "model/profiles/stack_samples.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {

using SecondsByStack = std::map<SampleKey, double>;

// The windows in which a rank's GPU was about equally busy, taken together.
struct SampledStretch {
  double seconds = 0;
  double idle_seconds = 0;  // of its GPU
  double pcie_bytes = 0;    // unknown if a window lacks them
  SecondsByStack stacks;
};

struct SampledTime {
  static constexpr int kWithoutGpu = -1;

  std::map<int, SampledStretch> stretches;  // by the tenths of the time that the GPU was busy, or kWithoutGpu
  SecondsByStack worker_stacks;
  double seconds = 0;
  double samples = 0;
  double worker_seconds = 0;  // summed over the workers
  double worker_cpu_seconds = 0;
};

struct SampledRank {
  RankId id;
  bool has_blocking_launches = false;
  unsigned cpus = 0;
  unsigned workers = 0;  // the most at one time
  SampledTime judged;
  SampledTime left_out;  // its start, its end, and what our own profiler has disturbed
};

struct SampledJob {
  std::vector<StackTable::Stack> stacks;  // their names are the profile's
  std::vector<SampledRank> ranks;
};

}  // namespace gpusleuth
