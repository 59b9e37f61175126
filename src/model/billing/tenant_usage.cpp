#include "model/billing/tenant_usage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace gpusleuth {

std::vector<const Tenant*> tenants_of(const Gpu& gpu, std::optional<unsigned> instance) {
  std::vector<const Tenant*> found;
  for (const Tenant& tenant : gpu.tenants) {
    const bool has_whole_gpu = instance && !tenant.instance;
    const bool has_amd_partition = !instance && gpu.identity.vendor == Vendor::amd;
    if (tenant.instance == instance || has_whole_gpu || has_amd_partition) {
      found.push_back(&tenant);
    }
  }
  return found;
}

bool is_exporters_pod(std::string_view name) { return contains_any(name, "dcgm-exporter|nvidia-dcgm|gpusleuth"); }

std::string name_for_all(const std::set<std::string_view>& workloads) {
  constexpr size_t kMostNamed = 3;
  if (workloads.size() <= kMostNamed) {
    return join(workloads, " + ");
  }
  return fmt::format("{} + {} more", *workloads.begin(), workloads.size() - 1);
}

std::string workload_of(const Gpu& gpu, std::optional<unsigned> instance) {
  std::set<std::string_view> names;
  std::ranges::transform(tenants_of(gpu, instance), std::inserter(names, names.end()),
                         [](const Tenant* tenant) { return std::string_view(tenant->workload); });
  return name_for_all(names);
}

std::string workload_of(const Gpu& gpu, const GpuProcess& process) {
  const auto tenant = std::ranges::find_if(
      gpu.tenants, [&](const Tenant& one) { return std::ranges::count(one.pids, process.pid) > 0; });
  if (tenant != gpu.tenants.end()) {
    return tenant->workload;
  }
  return "";
}

std::string team_of(const Gpu& gpu, std::optional<unsigned> instance) {
  const std::vector<const Tenant*> tenants = tenants_of(gpu, instance);
  const bool is_shared =
      std::ranges::any_of(tenants, [&](const Tenant* tenant) { return tenant->workload != tenants.front()->workload; });
  if (is_shared) {
    return "shared";
  }
  if (tenants.empty()) {
    return "";
  }
  return join(tenants.front()->steps, ",");
}

TenantUsage usage_of(const Gpu& gpu, const Tenant& tenant) {
  if (!gpu.processes) {
    return {};
  }
  TenantUsage usage{0, 0};
  for (const GpuProcess& process : *gpu.processes) {
    const auto holds = [&](const Tenant& one) {
      return std::ranges::count(one.pids, process.pid) > 0 && (!one.instance || one.instance == process.instance);
    };
    if (holds(tenant)) {
      if (usage.memory_bytes && process.memory_bytes) {
        usage.memory_bytes = *usage.memory_bytes + *process.memory_bytes;
      } else {
        usage.memory_bytes = std::nullopt;
      }
      if (usage.utilization && process.utilization) {
        usage.utilization = std::min(*usage.utilization + process.utilization->front(), 1.0);
      } else {
        usage.utilization = std::nullopt;
      }
    } else if (tenant.pids.empty() && is_a_job(process) && (!tenant.instance || tenant.instance == process.instance) &&
               std::ranges::none_of(gpu.tenants, holds)) {
      return {};
    }
  }
  return usage;
}

}  // namespace gpusleuth
