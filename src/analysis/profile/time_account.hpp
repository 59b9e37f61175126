#pragma once

// Where one GPU's time went, and which finding explains each part that was lost.

#include <map>

#include "analysis/profile/name_meanings.hpp"
#include "model/findings/finding.hpp"
#include "model/profiles/profile.hpp"

namespace gpusleuth::analysis {

// Seconds by a name. The empty name stands for the time that has none.
using SecondsByName = std::map<std::string, double>;

// The lost time that one finding explains, and where in the program it was lost.
struct LostTime {
  double seconds = 0;
  SecondsByName frames;  // by the user's innermost frame, as "train.py(8): step"
  SecondsByName marks;   // by the call that shows the phase, such as "cudaMalloc"

  void add(const LostTime& other);
};

// What the samples of a rank's loader workers show.
struct LoaderWorkers {
  bool were_sampled = false;
  unsigned count = 0;
  unsigned cpus = 0;      // that the rank has; 0 if that is not known
  double busy_share = 0;  // of their time, in which they do not wait for the next batch to load
  double cpu_share = 0;   // of their time, in which they run
  SecondsByName frames;   // their busy time, by the user's innermost frame or else the innermost
  double busy_seconds = 0;
};

// The time of one GPU in a trace, of a main thread where there is no GPU, or of one rank's sampled stacks. Times are in
// seconds. It points into the profile, which must outlive it.
struct TimeAccount {
  const Profile* profile = nullptr;
  const GpuTimeline* gpu = nullptr;  // null in the account of a main thread
  std::optional<unsigned> rank;

  // Only in the account of a rank's sampled stacks. It has `compute` and `idle` from its GPU's counters.
  double samples = 0;
  bool has_counters = false;
  double copied_bytes = 0;  // over PCIe; kUnknown without a counter for them
  LoaderWorkers workers;

  // From the first activity to the last. For a GPU, the next four sum to it.
  double seconds = 0;
  double compute = 0;
  double comm = 0;  // collectives that no computing hides
  double copy = 0;  // copies that neither hides
  double idle = 0;

  std::map<FindingId, LostTime> losses;

  // Parts of `compute`. Where kernels overlap, each gets its share of the time.
  std::array<double, kKernelClassNames.size()> by_class{};
  SecondsByName plain_matmuls;  // by the name of a kernel without tensor cores
  double in_small_grids = 0;    // with blocks for less than a quarter of the SMs
  double in_small_blocks = 0;   // of less than a warp, in grids that are not small

  size_t kernels = 0;
  size_t blocks = 0;  // summed over the kernels that compute
  size_t waits = 0;   // of the host for a GPU
  size_t steps = 0;
  double step_seconds = 0;             // of all steps
  bool waits_often = false;            // far more often than once a step
  bool has_blocking_launches = false;  // as with CUDA_LAUNCH_BLOCKING

  [[nodiscard]] double of_class(KernelClass kind) const { return by_class.at(static_cast<size_t>(kind)); }

  [[nodiscard]] double seconds_lost_to(FindingId id) const {
    const auto found = losses.find(id);
    if (found == losses.end()) {
      return 0;
    }
    return found->second.seconds;
  }
};

// Returns an account for each GPU that worked in a trace, or else one for the main thread. There is none if the trace
// has too little to judge: hardly any operations, or no GPU activity although kernels were launched.
std::vector<TimeAccount> account_for(const Profile& profile);

}  // namespace gpusleuth::analysis
