#pragma once

#include <vector>

#include "sources/nvidia/nvml_query.hpp"

namespace gpusleuth {

// A GPU instance, with the handles through which its processes are listed.
struct MigInstance {
  GpuInstance instance;
  std::vector<nvml::Device> handles;  // one for each of its compute instances
  unsigned slices = 0;                // its size: 3 for the profile 3g.40gb
};

// Returns the GPU's instances with their memory, smallest first as DCGM numbers them. It also sets Field::mig_mode.
std::vector<MigInstance> read_mig(NvmlQuery& query, unsigned gpu_index, Readings& readings);

}  // namespace gpusleuth
