#pragma once

// Questions about a GPU's tenants: who they are, and how much of it they use.

#include "model/hardware/gpu.hpp"

namespace gpusleuth {

// Returns the tenants of an instance, or without one those of the GPU itself. An instance includes the tenants of its
// whole GPU, and an AMD GPU those of its partitions. The pointers point into `gpu`.
std::vector<const Tenant*> tenants_of(const Gpu& gpu, std::optional<unsigned> instance);

// Joins workloads into one name, such as "a + b" or "a + 4 more". It is empty for none.
std::string name_for_all(const std::set<std::string_view>& workloads);

// Whether a pod's name is that of a GPU exporter. Prometheus labels an exporter's series with the exporter's own pod,
// which is no GPU's tenant.
bool is_exporters_pod(std::string_view name);

// Returns one name for all jobs on the GPU or instance. It is empty if there is none.
std::string workload_of(const Gpu& gpu, std::optional<unsigned> instance = {});

// Returns the job that a process belongs to, or an empty string.
std::string workload_of(const Gpu& gpu, const GpuProcess& process);

// Returns a name that is equal for the GPUs of a job that work together, which are those of one Slurm step. It is
// "shared" for a GPU with several jobs.
std::string team_of(const Gpu& gpu, std::optional<unsigned> instance = {});

// Sums over a tenant's processes. A figure is absent if it is not known for one of them.
struct TenantUsage {
  std::optional<double> memory_bytes;
  std::optional<double> utilization;  // from 0 to 1
};
// A tenant without processes has used nothing, unless the GPU has a process of no known tenant. That may be this
// tenant's, so its usage is then unknown.
TenantUsage usage_of(const Gpu& gpu, const Tenant& tenant);

// Whether a process holds enough memory to be a job. Xorg and the MPS server hold a little of every GPU, and a CUDA
// context takes more.
inline bool is_a_job(const GpuProcess& process) {
  constexpr double kSmallestContext = 100 * kBytesPerMib;
  return process.memory_bytes.value_or(kSmallestContext) >= kSmallestContext;
}

}  // namespace gpusleuth
