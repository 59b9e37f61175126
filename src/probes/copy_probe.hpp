#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace gpusleuth {

// The internal command with which we start ourselves to run a probe.
inline constexpr std::string_view kProbeCommand = "gpu-probe";

struct ProbeRequest {
  std::string kind;            // memory, host or peer
  std::vector<unsigned> gpus;  // our numbers for the GPUs that CUDA shows, in its order
  unsigned gpus_in_node = 0;
  size_t bytes = size_t{256} << 20U;  // of each copy; twice the largest L2 cache
  Folder root;                        // of the file system, for sysfs
};

// Times and verifies copies, and prints each result at once for formats/paste/network/probe_output.cpp to read. It can
// hang or crash, so run it in a process of its own. It fails only if libcuda cannot be loaded; CUDA's errors are
// printed.
Status run_copy_probe(const ProbeRequest& request);

}  // namespace gpusleuth
