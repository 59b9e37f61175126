#include "analysis/serving/served_gpus.hpp"

#include "model/billing/tenant_usage.hpp"
#include "model/hardware/mig.hpp"

namespace gpusleuth {
namespace {

// Returns the process's part of the whole GPU.
double share_held_by(const Gpu& gpu, std::span<const GpuProcess> processes, const GpuProcess& process) {
  double sharers = 0;
  double memory = 0;
  for (const GpuProcess& other : processes) {
    if (other.instance == process.instance && (is_a_job(other) || &other == &process)) {
      ++sharers;
      memory += other.memory_bytes.value_or(kUnknown);
    }
  }
  double share = 1 / sharers;
  if (memory > 0) {
    share = process.memory_bytes.value_or(0) / memory;
  }
  const auto instance = std::ranges::find(gpu.instances, process.instance, &GpuInstance::id);
  if (instance == gpu.instances.end()) {
    return share;
  }
  if (gpu.identity.vendor == Vendor::nvidia) {
    return share * mig_share(instance->profile, gpu.identity[Attribute::model]);
  }
  return share / static_cast<double>(gpu.instances.size());
}

std::string label_of(std::optional<unsigned> instance) {
  if (!instance) {
    return "";
  }
  return std::to_string(*instance);
}

}  // namespace

ServedGpus mark_served_gpus(std::span<Gpu> gpus, std::span<const uint32_t> pids, const std::string& server,
                            std::string_view kind, const Prices& prices) {
  ServedGpus served{.dollars_per_hour = 0, .watts = 0};
  for (Gpu& gpu : gpus) {
    if (!gpu.index || !gpu.processes) {
      continue;
    }
    for (const GpuProcess& process : *gpu.processes) {
      if (std::ranges::count(pids, process.pid) == 0) {
        continue;
      }
      const double share = share_held_by(gpu, *gpu.processes, process);
      served.dollars_per_hour += share * price_of(gpu.identity[Attribute::model], prices).per_hour;
      served.watts += share * gpu.readings.get(Field::power).value_or(kUnknown);
      served.workload = workload_of(gpu, process);
      const std::string instance = label_of(process.instance);
      std::string name = std::to_string(*gpu.index);
      if (!instance.empty()) {
        name += "." + instance;
      }
      if (std::ranges::count(served.names, name) == 0) {
        served.names.push_back(name);
        add(gpu.samples, Metric::gpu_server_info, 1, instance, server, kind);
      }
    }
  }
  if (served.names.empty()) {
    return {};
  }
  return served;
}

std::string server_kind_on(const Gpu& gpu, std::optional<unsigned> instance) {
  for (const Sample& sample : gpu.samples) {
    // AMD's partitions have no points of their own, so the GPU stands for them.
    if (sample.metric == Metric::gpu_server_info &&
        (sample.labels.front() == label_of(instance) || gpu.identity.vendor == Vendor::amd)) {
      return sample.labels.back();
    }
  }
  return "";
}

}  // namespace gpusleuth
