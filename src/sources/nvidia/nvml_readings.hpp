#pragma once

#include "sources/nvidia/nvml_query.hpp"

// The readings of an NVIDIA GPU that do not depend on earlier ones. A field that the GPU does not give is left out.
namespace gpusleuth {

// The UUID, the model and the versions of the driver and firmware.
void read_identity(NvmlQuery& query, GpuIdentity& identity);

// Temperature, power, utilisation and clocks.
void read_vital_signs(NvmlQuery& query, Readings& readings);

// The other sensors that are cheap to read, and the PCIe link.
void read_sensors(NvmlQuery& query, Readings& readings);

// The energy counter, which is the costliest single reading.
void read_energy(NvmlQuery& query, Readings& readings);

// ECC errors and remapped rows.
void read_errors(NvmlQuery& query, Readings& readings);

// Returns whether the GPU gave any of its counts of retired pages.
bool read_retired_pages(NvmlQuery& query, Readings& readings);

// The time spent throttled, PCIe replays and the fan, each of which is a round trip to the GPU.
void read_counters(NvmlQuery& query, Readings& readings);

// What cannot change while the GPU is open.
void read_constants(NvmlQuery& query, Readings& readings);

// What seldom changes, such as the power limit.
void read_limits(NvmlQuery& query, Readings& readings);

// Each NVLink's state, and the errors of all links together.
void read_nvlinks(NvmlQuery& query, GpuData& data);

// For GPUs without GPM. The driver measures for 20 ms in each direction.
void read_pcie_traffic(NvmlQuery& query, Readings& readings);

}  // namespace gpusleuth
