#pragma once

#include <set>

#include "formats/system/gpu_metrics.hpp"
#include "sources/amd/amd_files.hpp"
#include "sources/amd/amd_topology.hpp"

// The readings of an AMD GPU that do not depend on earlier ones. A field that the GPU does not give is left out.
namespace gpusleuth {

GpuIdentity read_amd_identity(const Folder& root, const AmdCard& card, AmdFiles& files);

// From the table where it has the value, else from hwmon and the single files. Without a table, pass an empty one.
void read_amd_sensors(const GpuMetrics& table, AmdFiles& files, GpuData& data);

void read_amd_memory(AmdFiles& files, Readings& readings);
void read_amd_pcie_link(const GpuMetrics& table, AmdFiles& files, Readings& readings);
void read_amd_limits(AmdFiles& files, Readings& readings);

// `counted_blocks` remembers, from call to call, which RAS blocks have ever given counts.
void read_amd_errors(AmdFiles& files, std::set<std::string>& counted_blocks, GpuData& data);

// Lists the processes that hold memory on the card. Absent without KFD, which differs from an empty list.
std::optional<std::vector<GpuProcess>> read_amd_processes(const Folder& root, const AmdCard& card, bool partitioned);

}  // namespace gpusleuth
