#include "model/readings/gpu_readings.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

using enum Field;
using CountKind = ErrorCount::Kind;

constexpr std::array kJudged{mig_mode,       sm_clock,          clock_events,     max_sm_clock,    memory_temp,
                             gpu_temp,       memory_max_temp,   gpu_max_temp,     power,           energy,
                             slowdown_temp,  power_limit,       pstate,           gpu_util,        pcie_max_gen,
                             pcie_max_width, pcie_gen,          pcie_width,       fb_total,        fb_used,
                             ecc_enabled,    ecc_sbe_volatile,  ecc_dbe_volatile, retired_pending, remap_failed,
                             remap_pending,  ecc_dbe_aggregate, retired_sbe,      retired_dbe};

// A field that counts errors.
struct Counted {
  Field field;
  CountKind kind;
  std::string_view name;
};

constexpr auto kCounted = std::to_array<Counted>({
    {pcie_replays, CountKind::pcie_replay, "PCIe replays"},
    {nvlink_flit_crc_errors, CountKind::link_corrected, "NVLink flow control CRC errors"},
    {nvlink_data_crc_errors, CountKind::link_corrected, "NVLink data CRC errors"},
    {nvlink_replay_errors, CountKind::link_corrected, "NVLink replays"},
    {nvlink_dl_crc_errors, CountKind::link_corrected, "NVLink CRC errors"},
    {nvlink_dl_replays, CountKind::link_corrected, "NVLink data link replays"},
    {nvlink_rx_errors, CountKind::link_corrected, "NVLink receive errors"},
    {nvlink_recovery_errors, CountKind::link_recovery, "NVLink recovery errors"},
    {nvlink_dl_recoveries, CountKind::link_recovery, "NVLink data link recoveries"},
    {nvlink_recoveries, CountKind::link_recovery, "NVLink recoveries"},
    {nvlink_integrity_errors, CountKind::link_recovery, "NVLink integrity errors"},
});

// The signals that are no DCGM field.
struct OwnSignal {
  Signal signal;
  GpuDetail detail;
  std::optional<Metric> metric{};
  std::string_view first_label{};
};

constexpr auto kOwnSignals = std::to_array<OwnSignal>({
    {Signal::temp_margin, GpuDetail::temp_margin},
    {Signal::junction_temp, GpuDetail::junction_temp, Metric::gpu_sensor_temperature, "junction"},
    {Signal::sram_limit_exceeded, GpuDetail::sram_threshold_exceeded, Metric::gpu_sram_limit_exceeded},
    {Signal::memory_unrepairable, GpuDetail::memory_unrepairable, Metric::gpu_memory_unrepairable},
    {Signal::memory_unrepairable, GpuDetail::memory_unrepairable, Metric::gpu_bad_pages, "failed"},
    {Signal::inforom_corrupt, GpuDetail::inforom_corrupt, Metric::gpu_inforom_corrupt},
    {Signal::recovery_action, GpuDetail::recovery_action, Metric::gpu_recovery_action},
    {Signal::fabric_ready, GpuDetail::fabric_ready, Metric::gpu_fabric_ready},
    {Signal::fabric_health, GpuDetail::fabric_health, Metric::gpu_fabric_health},
    {Signal::peers_without_p2p, GpuDetail::peers_without_p2p, Metric::gpu_peers_without_p2p},
});

}  // namespace

std::optional<Signal> signal_of_sample(Metric metric, std::string_view first_label) {
  for (const OwnSignal& own : kOwnSignals) {
    if (own.metric == metric && own.first_label == first_label) {
      return own.signal;
    }
  }
  return std::nullopt;
}

bool may_give_signal(Metric metric) {
  return std::ranges::count(kOwnSignals, std::optional(metric), &OwnSignal::metric) > 0;
}

void add_signal_to_facts(GpuFacts& gpu, Signal signal, double value, const Evidence& from) {
  if (const std::optional<Field> field = info(signal).field) {
    add_reading_to_facts(gpu, *field, value, from);
  } else if (const auto* own = std::ranges::find(kOwnSignals, signal, &OwnSignal::signal); own != kOwnSignals.end()) {
    gpu.set(own->detail, value, from);
  }
}

Values values_of(const GpuFacts& gpu) {
  Values values;
  for (const SignalInfo& about : kSignals) {
    if (about.field) {
      values.set(about.signal, gpu.get(*about.field));
    }
  }
  for (const OwnSignal& own : kOwnSignals) {
    values.set(own.signal, gpu.get(own.detail));
  }
  return values;
}

std::string_view error_counter_name(Signal signal) {
  const auto* counted =
      std::ranges::find(kCounted, info(signal).field, [](const Counted& one) { return std::optional(one.field); });
  if (counted == kCounted.end()) {
    return "";
  }
  return counted->name;
}

std::string format_with_unit(double value, std::string_view unit) {
  if (unit.empty()) {
    return fmt::format("{}", value);
  }
  return fmt::format("{} {}", value, unit);
}

std::string evidence_source_of(const Gpu& gpu) { return gpu.identity.vendor == Vendor::amd ? "amdgpu" : "NVML"; }

bool is_judged(Field field) {
  return std::ranges::count(kJudged, field) > 0 || std::ranges::count(kCounted, field, &Counted::field) > 0;
}

GpuState gpu_state_named(std::string_view name) {
  const auto* found = std::ranges::find(kGpuStateNames, name);
  if (found == kGpuStateNames.end()) {
    return GpuState::failing;
  }
  return static_cast<GpuState>(found - kGpuStateNames.begin());
}

void add_reading_to_facts(GpuFacts& gpu, Field field, double value, const Evidence& from) {
  if (const auto* counted = std::ranges::find(kCounted, field, &Counted::field); counted != kCounted.end()) {
    merge_count(gpu.errors, {counted->kind, std::string(counted->name), value, from});
  } else if (is_judged(field)) {
    gpu.set(field, value, from);
  }
}

void add_sample_to_facts(GpuFacts& gpu, Metric metric, std::span<const std::string> labels, double value,
                         const Evidence& from) {
  std::string_view first;
  if (!labels.empty()) {
    first = labels.front();
  }
  if (metric == Metric::gpu_link_active) {
    gpu.links[parse_number<uint8_t>(first).value_or(0)] = {value, from};
  } else if (metric == Metric::exp_p2p_status && value == 0 && labels.size() == 2) {
    gpu.linked_to.insert(parse_number<unsigned>(labels[1]).value_or(0));
  } else if (const auto signal = signal_of_sample(metric, first)) {
    add_signal_to_facts(gpu, *signal, value, from);
  } else if (metric == Metric::gpu_ras_errors && first == "xgmi_wafl" && labels.size() == 2) {
    const CountKind kind = labels[1] == "correctable" ? CountKind::link_corrected : CountKind::link_recovery;
    merge_count(gpu.errors, {kind, labels[1] + " xGMI errors", value, from});
  } else if (metric == Metric::gpu_down) {
    gpu.trouble = {gpu_state_named(first), from};
  }
}

}  // namespace gpusleuth
