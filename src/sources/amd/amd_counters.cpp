#include "sources/amd/amd_counters.hpp"

#include <algorithm>

#include "model/readings/metric.hpp"

namespace gpusleuth {
namespace {

using Item = GpuMetrics::Item;

std::optional<double> sum_bytes(const GpuMetrics::Values& kibibytes) {
  std::optional<double> sum;
  for (const auto& link : kibibytes) {
    if (link) {
      sum = sum.value_or(0) + (*link * 1024);
    }
  }
  return sum;
}

// A counter that fell has wrapped if it was near the top of its 32 bits. Otherwise the GPU was reset.
std::optional<double> growth(std::optional<double> before, std::optional<double> after) {
  constexpr double kWrap = 4294967296.0;
  if (!before || !after) {
    return std::nullopt;
  }
  if (*after >= *before) {
    return *after - *before;
  }
  const double wrapped = *after + kWrap - *before;
  if (wrapped > 0 && wrapped < kWrap / 256) {
    return wrapped;
  }
  return std::nullopt;
}

}  // namespace

void AmdCounters::update(const GpuMetrics& table, TimePoint now, Readings& readings) {
  set_link_traffic(readings, xgmi_written_.update(sum_bytes(table.all(Item::xgmi_written)), now),
                   xgmi_read_.update(sum_bytes(table.all(Item::xgmi_read)), now));
  if (table.first(Item::accumulation_counter)) {
    update_throttling(table, now, readings);
  }
}

void AmdCounters::update_throttling(const GpuMetrics& table, TimePoint now, Readings& readings) {
  const auto grown = [&](Item item) -> std::optional<double> {
    if (!previous_) {
      return std::nullopt;
    }
    return growth(previous_->first(item), table.first(item));
  };
  const auto steps = grown(Item::accumulation_counter);
  if (steps > 0) {
    const auto share = [&](Item item) { return std::min(grown(item).value_or(0) / steps.value_or(1), 1.0); };
    const double elapsed = to_seconds(now - previous_time_) * 1e9;
    power_nanoseconds_ += elapsed * share(Item::power_residency);
    thermal_nanoseconds_ += elapsed * std::max({share(Item::socket_thermal_residency),
                                                share(Item::vr_thermal_residency), share(Item::hbm_thermal_residency)});
  }
  // The driver caches its table. Time in which it has not moved belongs to the next difference.
  if (steps != 0) {
    previous_ = table;
    previous_time_ = now;
  }
  if (table.first(Item::power_residency)) {
    readings.set(Field::power_violation, power_nanoseconds_);
  }
  if (table.first(Item::socket_thermal_residency)) {
    readings.set(Field::thermal_violation, thermal_nanoseconds_);
  }
}

}  // namespace gpusleuth
