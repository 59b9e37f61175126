#pragma once

// Where one GPU's time went, and to what the lost part is charged.

#include <map>

#include "analysis/profile/name_meanings.hpp"
#include "model/findings/finding.hpp"
#include "model/profiles/profile.hpp"

namespace gpusleuth::analysis {

// Seconds by a name. The empty name stands for what has none.
using SecondsByName = std::map<std::string, double>;

// The time that is charged to one finding.
struct Charge {
  double seconds = 0;
  SecondsByName frames;  // the user's innermost, as "train.py(8): step"
  SecondsByName marks;   // the spans that show the phase

  void add(const Charge& other);
};

// What the samples of a rank's loader workers show.
struct LoaderWorkers {
  bool were_sampled = false;
  unsigned count = 0;
  unsigned cpus = 0;      // that the rank has; 0 if that is not known
  double busy_share = 0;  // of their time, in which they do not wait for an order
  double cpu_share = 0;   // of their time, in which they run
  SecondsByName frames;   // of the busy time: the user's innermost, or else the innermost
  double busy_seconds = 0;
};

// Times are in seconds.
struct TimeAccount {
  const Profile* profile = nullptr;
  const GpuTimeline* gpu = nullptr;  // null in the account of a main thread
  std::optional<unsigned> rank;

  // Only in the account of a rank's sampled stacks. It has `compute` and `idle` from its GPU's counters.
  double samples = 0;
  bool has_counters = false;
  double copied_bytes = 0;  // unknown without a counter for them
  LoaderWorkers workers;

  // From the first activity to the last. For a GPU, the next four sum to it.
  double seconds = 0;
  double compute = 0;
  double comm = 0;
  double copy = 0;
  double idle = 0;

  std::map<FindingId, Charge> charges;

  // Parts of `compute`. Where kernels overlap, each gets its share of the time.
  std::array<double, kKernelClassNames.size()> by_class{};
  SecondsByName plain_matmuls;
  double in_small_grids = 0;
  double in_small_blocks = 0;  // of less than a warp, in grids that are not small

  size_t kernels = 0;
  size_t blocks = 0;  // summed over the kernels that compute
  size_t waits = 0;   // of the host for a GPU
  size_t steps = 0;
  double step_seconds = 0;  // of all steps
  bool waits_often = false;
  bool has_blocking_launches = false;

  [[nodiscard]] double of_class(KernelClass kind) const { return by_class.at(static_cast<size_t>(kind)); }
};

// One for each GPU that worked, or else one for the main thread. None if the trace has too little to judge: hardly
// any operations, or no GPU activity where some must have been lost. They point into the profile.
std::vector<TimeAccount> account_for(const Profile& profile);

}  // namespace gpusleuth::analysis
