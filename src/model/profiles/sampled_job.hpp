#pragma once

// The sampled stacks of a whole run, summed up. Its size does not grow with the run's length.

#include "model/profiles/stack_samples.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {

using SecondsByStack = std::map<SampleKey, double>;

// The sum of the windows in which a rank's GPU was about equally busy.
struct SampledStretch {
  double seconds = 0;
  double idle_seconds = 0;  // of its GPU
  double pcie_bytes = 0;    // kUnknown if any of the windows lacks them
  SecondsByStack stacks;
};

// The sum of some windows of one rank.
struct SampledTime {
  static constexpr int kWithoutGpu = -1;

  std::map<int, SampledStretch> stretches;  // by the tenths of the time that the GPU was busy, or kWithoutGpu
  SecondsByStack worker_stacks;             // of its data loader's workers
  double seconds = 0;
  double samples = 0;         // how many stacks of the main thread were read
  double worker_seconds = 0;  // summed over the workers
  double worker_cpu_seconds = 0;
};

struct SampledRank {
  RankId id;
  bool has_blocking_launches = false;
  unsigned cpus = 0;     // its part of the job's CPUs; 0 if that is not known
  unsigned workers = 0;  // the most at one time
  SampledTime judged;    // the steady part of the run, on which the findings rest
  SampledTime left_out;  // its start, its end, and what our own profiler has slowed
};

struct SampledJob {
  std::vector<StackTable::Stack> stacks;  // their NameIds index Profile::names
  std::vector<SampledRank> ranks;
};

}  // namespace gpusleuth
