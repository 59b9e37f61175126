#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sources/nvidia/nvml_mig.hpp"

namespace gpusleuth {

// Lists the processes on the GPU or its MIG instances, with their memory. Absent if the driver will not say, which
// differs from an empty list.
std::optional<std::vector<GpuProcess>> read_processes(NvmlQuery& query, std::span<const MigInstance> instances);

// The same with each one's utilisation, which costs twenty times as much. Not for a GPU that MIG has split.
std::optional<std::vector<GpuProcess>> read_process_load(NvmlQuery& query);

}  // namespace gpusleuth
