#include "model/facts/usage_snapshot.hpp"

namespace gpusleuth {
namespace {

std::optional<double> share_of(std::optional<double> part, std::optional<double> whole) {
  if (!part || !whole || *whole <= 0) {
    return std::nullopt;
  }
  return *part / *whole;
}

}  // namespace

GpuUsage& UsageSnapshot::set(const GpuFacts& gpu) {
  GpuUsage& usage =
      gpus[gpu.index.value_or(0)] = {.index = gpu.index,
                                     .pci = gpu.pci,
                                     .power_share = share_of(gpu.get(Field::power), gpu.get(Field::power_limit)),
                                     .memory_share = share_of(gpu.get(Field::fb_used), gpu.get(Field::fb_total)),
                                     .memory_mib = gpu.get(Field::fb_used)};
  if (const auto busy = gpu.readings.find(Field::gpu_util); busy != gpu.readings.end()) {
    usage.busy_percent = busy->second;
  }
  return usage;
}

void add_usage_snapshot(Facts& facts, UsageSnapshot snapshot) {
  constexpr size_t kMostSnapshots = 16;
  if (facts.usage_snapshots.size() >= kMostSnapshots) {
    facts.usage_snapshots.erase(facts.usage_snapshots.begin());
  }
  facts.usage_snapshots.push_back(std::make_shared<const UsageSnapshot>(std::move(snapshot)));
}

}  // namespace gpusleuth
