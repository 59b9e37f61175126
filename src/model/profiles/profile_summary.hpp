#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/findings/finding.hpp"
#include "model/profiles/flame_graph.hpp"
#include "model/profiles/profile.hpp"

namespace gpusleuth {

// What a report says of a job's profiles, beside their findings.
struct ProfileSummary {
  // Shares of the time from a GPU's first activity to its last, as the mean over the GPUs. They sum to 1.
  struct Shares {
    double compute = 0;
    double comm = 0;  // collectives that no computing hides
    double copy = 0;  // copies that neither hides
    double idle = 0;
  };

  // Time that was lost in one way at one place.
  struct Loss {
    FindingId id{};
    std::optional<CodeLocation> location;
    double share = 0;  // of the time of all GPUs, or of the main threads where there is no GPU
  };

  // The time in one class of kernels, such as "matrix products".
  struct KernelClass {
    std::string name;
    double share = 0;  // of the time of all GPUs
  };

  double seconds = 0;  // of a trace, as the mean over the GPUs; 0 without one
  size_t gpus = 0;
  size_t kernels = 0;
  std::optional<Shares> shares;             // absent without a GPU
  std::optional<double> step_seconds;       // the mean, where the trace marks its steps
  std::vector<Loss> losses;                 // the largest first
  std::vector<KernelClass> kernel_classes;  // the largest first

  // What the ranks' sampled stacks cover, without the job's start and end.
  struct Sampled {
    double seconds = 0;  // the mean over the ranks
    size_t ranks = 0;
    size_t samples = 0;
    bool has_gpus = false;
    double busy_share = 0;  // of the GPUs by their counters, or else of the main threads in the framework's operations
  };
  std::optional<Sampled> sampled;  // with it, `losses` are of the whole run

  // The data for the timeline and the flame graph.
  std::vector<std::shared_ptr<const Profile>> timelines;  // the profiles that have activities or spans
  std::optional<FlameGraph> sampled_stacks;               // of the whole run, where stacks were sampled
};

}  // namespace gpusleuth
