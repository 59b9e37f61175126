#include "sources/nvidia/nvml_health.hpp"

namespace gpusleuth {
namespace {

// In the newest form that the driver knows.
std::optional<nvml::FabricInfoV> ask_fabric(NvmlQuery& query) {
  for (nvml::FabricInfoV fabric : {nvml::FabricInfoV(), nvml::FabricInfoV{nvml::kFabricInfoV2}}) {
    if (query.succeeded(query.api.fabric_info_v(query.device, &fabric))) {
      return fabric;
    }
  }
  if (nvml::FabricInfo old{}; query.succeeded(query.api.fabric_info(query.device, &old))) {
    return nvml::FabricInfoV{.status = old.status, .state = old.state};
  }
  return std::nullopt;
}

// As gpusleuth_gpu_fabric_health numbers it. A recovery that is under way passes by itself, and does not count.
std::optional<double> health_of(const nvml::FabricInfoV& fabric) {
  const auto part = [&](unsigned shift, unsigned bits) { return (fabric.health_mask >> shift) & bits; };
  if (fabric.health_summary == nvml::kFabricUnhealthy ||
      part(nvml::kRouteShift, nvml::kRouteBits) == nvml::kRouteUnhealthy ||
      part(nvml::kConfigurationShift, nvml::kConfigurationBits) > nvml::kConfigurationCorrect) {
    return 2;
  }
  if (fabric.health_summary == nvml::kFabricLimited ||
      part(nvml::kBandwidthShift, nvml::kBandwidthBits) == nvml::kBandwidthDegraded) {
    return 1;
  }
  // Zero means "not supported" in the summary and in each part of the mask.
  if (fabric.health_summary == 0 && fabric.health_mask == 0) {
    return std::nullopt;
  }
  return 0;
}

}  // namespace

void read_fabric(NvmlQuery& query, Samples& samples) {
  const auto fabric = ask_fabric(query);
  if (!fabric || fabric->state == nvml::kFabricNotSupported) {
    return;
  }
  const bool finished = fabric->state == nvml::kFabricCompleted;
  add(samples, Metric::gpu_fabric_ready, finished && fabric->status == nvml::kSuccess ? 1 : 0);
  if (finished) {
    add(samples, Metric::gpu_fabric_health, health_of(*fabric));
  }
}

void read_memory_health(NvmlQuery& query, Samples& samples) {
  if (nvml::SramStatus sram; query.succeeded(query.api.sram_status(query.device, &sram))) {
    add(samples, Metric::gpu_sram_limit_exceeded, sram.limit_exceeded != 0 ? 1 : 0);
  }
  if (nvml::UnrepairableMemory memory{}; query.succeeded(query.api.unrepairable_memory(query.device, &memory))) {
    add(samples, Metric::gpu_memory_unrepairable, memory.flag != 0 ? 1 : 0);
  }
}

std::optional<double> check_inforom(NvmlQuery& query) {
  const nvml::Return code = query.api.validate_inforom(query.device);
  if (code == nvml::kCorruptedInforom) {
    return 1;
  }
  if (!query.succeeded(code)) {
    return std::nullopt;
  }
  return 0.0;
}

}  // namespace gpusleuth
