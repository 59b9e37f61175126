#pragma once

#include "model/hardware/gpu.hpp"

namespace gpusleuth {

// Those of an instance; or of the GPU itself, which for AMD takes in its partitions'.
std::vector<const Tenant*> tenants_of(const Gpu& gpu, std::optional<unsigned> instance);

// One name for several: "a + b". Empty for none.
std::string name_for_all(const std::set<std::string_view>& workloads);

// Prometheus labels an exporter's series with the exporter's own pod, which is no GPU's tenant.
bool is_exporters_pod(std::string_view name);

std::string workload_of(const Gpu& gpu, std::optional<unsigned> instance = {});

std::string workload_of(const Gpu& gpu, const GpuProcess& process);

// Which GPUs of a job work together: those of one Slurm step. "shared" for a GPU that has several jobs.
std::string team_of(const Gpu& gpu, std::optional<unsigned> instance = {});

// Sums over a tenant's processes. One without any has used nothing, unless a process that is nobody's may be its own.
struct TenantUsage {
  std::optional<double> memory_bytes;
  std::optional<double> utilization;  // from 0 to 1
};
TenantUsage usage_of(const Gpu& gpu, const Tenant& tenant);

// Xorg and the MPS server hold a little of every GPU. A CUDA context takes more.
inline bool is_a_job(const GpuProcess& process) {
  constexpr double kSmallestContext = 100 * kBytesPerMib;
  return process.memory_bytes.value_or(kSmallestContext) >= kSmallestContext;
}

}  // namespace gpusleuth
