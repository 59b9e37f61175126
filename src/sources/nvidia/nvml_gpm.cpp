#include "sources/nvidia/nvml_gpm.hpp"

#include <algorithm>

namespace gpusleuth {
namespace {

// The driver's 100 ms, and room for its timer to be late.
constexpr Duration kShortestSpan = 110ms;

struct GpmField {
  Field field;
  unsigned id;
};

constexpr auto kGpmFields = std::to_array<GpmField>({
    {Field::graphics_active, nvml::kGpmGraphics},
    {Field::sm_active, nvml::kGpmSm},
    {Field::sm_occupancy, nvml::kGpmOccupancy},
    {Field::tensor_active, nvml::kGpmTensor},
    {Field::dram_active, nvml::kGpmDram},
    {Field::fp64_active, nvml::kGpmFp64},
    {Field::fp32_active, nvml::kGpmFp32},
    {Field::fp16_active, nvml::kGpmFp16},
    {Field::imma_active, nvml::kGpmImma},
    {Field::hmma_active, nvml::kGpmHmma},
    {Field::dfma_active, nvml::kGpmDfma},
    {Field::integer_active, nvml::kGpmInteger},
    {Field::pcie_tx_bytes, nvml::kGpmPcieTx},
    {Field::pcie_rx_bytes, nvml::kGpmPcieRx},
    {Field::nvlink_tx_bytes, nvml::kGpmNvlinkTx},
    {Field::nvlink_rx_bytes, nvml::kGpmNvlinkRx},
});

// GPM gives percentages and MiB/s. A share far above 100 comes from a counter that was reset between the samples.
std::optional<double> in_dcgm_units(Field field, double value) {
  const bool is_share = info(field).is(FieldInfo::kProfiled);
  if (value < 0 || (is_share && value > 110)) {
    return std::nullopt;
  }
  if (is_share) {
    return std::min(value, 100.0) / 100;
  }
  return value * kBytesPerMib;
}

Readings means_between(NvmlQuery& query, nvml::GpmSample older, nvml::GpmSample newer) {
  nvml::GpmMetrics metrics{nvml::kGpmMetricsVersion, kGpmFields.size(), older, newer};
  for (size_t i = 0; i < kGpmFields.size(); ++i) {
    metrics.values.at(i).id = kGpmFields.at(i).id;
  }
  Readings readings;
  if (!query.succeeded(query.api.gpm_metrics(&metrics))) {
    return readings;
  }
  for (size_t i = 0; i < kGpmFields.size(); ++i) {
    if (const auto& answer = metrics.values.at(i); answer.status == nvml::kSuccess) {
      readings.set(kGpmFields.at(i).field, in_dcgm_units(kGpmFields.at(i).field, answer.value));
    }
  }
  readings.set(Field::pcie_tx_throughput, divided(readings.get(Field::pcie_tx_bytes), 1024));
  readings.set(Field::pcie_rx_throughput, divided(readings.get(Field::pcie_rx_bytes), 1024));
  return readings;
}

}  // namespace

std::optional<Readings> GpmSampler::sample(NvmlQuery& query, std::optional<unsigned> instance) {
  const nvml::Api& api = query.api;
  nvml::GpmSample newest = nullptr;
  if (!query.succeeded(api.gpm_alloc(&newest))) {
    return Readings();
  }
  const TimePoint now = Clock::now();
  samples_.push_back({{newest, Free{&api}}});
  nvml::Return code = nvml::kSuccess;
  if (instance) {
    code = api.gpm_mig_sample(query.device, *instance, newest);
  } else {
    code = api.gpm_sample(query.device, newest);
  }
  if (!query.succeeded(code)) {
    samples_.clear();
    return Readings();
  }
  // A span runs from the end of one call to the start of the other, so that a slow call cannot shorten it.
  samples_.back().time = Clock::now();
  const auto is_old_enough = [&](const TimedSample& earlier) { return now - earlier.time >= kShortestSpan; };
  while (samples_.size() > 1 && is_old_enough(samples_[1])) {
    samples_.pop_front();
  }
  if (!is_old_enough(samples_.front())) {
    return std::nullopt;
  }
  return means_between(query, samples_.front().sample.get(), newest);
}

}  // namespace gpusleuth
