#include "analysis/live/health_watches.hpp"

#include <algorithm>

namespace gpusleuth {
namespace {

using Id = FindingId;

constexpr double kWarn = 10;
constexpr double kFail = 20;

// The error code that DCGM would give for one of our findings.
struct DcgmCode {
  std::string_view watch;
  std::string_view name;
  double status;
  Id id;
  Severity from = Severity::warning;  // the least that the finding must have
  std::string_view variant{};         // if given, the finding must have it
  std::optional<Field> reading{};     // if given, it must be above 0
};

// Of a watch's rows, the first that fits counts.
// clang-format off
constexpr auto kCodes = std::to_array<DcgmCode>({
    {"MEM",     "DCGM_FR_ROW_REMAP_FAILURE",        kFail, Id::gpu_row_remap_failed, Severity::critical},
    {"MEM",     "DCGM_FR_SRAM_THRESHOLD",           kFail, Id::gpu_ecc_uncorrectable, Severity::warning, "sram"},
    {"MEM",     "DCGM_FR_VOLATILE_DBE_DETECTED",    kFail, Id::gpu_ecc_uncorrectable},
    {"MEM",     "DCGM_FR_RETIRED_PAGES_LIMIT",      kWarn, Id::gpu_row_remap_failed},
    {"MEM",     "DCGM_FR_PENDING_ROW_REMAP",        kWarn, Id::gpu_row_remap_pending, Severity::warning, "", Field::remap_pending},
    {"MEM",     "DCGM_FR_PENDING_PAGE_RETIREMENTS", kWarn, Id::gpu_row_remap_pending},
    {"PCIE",    "DCGM_FR_PCI_REPLAY_RATE",          kWarn, Id::pcie_replays},
    {"NVLINK",  "DCGM_FR_NVLINK_ERROR_THRESHOLD",   kWarn, Id::p2p_link_errors},
    {"THERMAL", "DCGM_FR_CLOCK_THROTTLE_THERMAL",   kWarn, Id::gpu_thermal_throttle},
    {"POWER",   "DCGM_FR_CLOCK_THROTTLE_POWER",     kWarn, Id::gpu_hw_slowdown, Severity::critical},
});
// clang-format on

bool shows(const Finding& finding, const DcgmCode& code, const Gpu& gpu) {
  return finding.id == code.id && finding.severity >= code.from && finding.ended.empty() &&
         (code.variant.empty() || finding.variant == code.variant) &&
         (!code.reading || gpu.readings.get(*code.reading) > 0) &&
         finding.subject.is_same_as({"gpu", gpu.identity.pci, gpu.identity[Attribute::uuid], "", gpu.index});
}

// Adds the status of one subsystem. Without a finding it passes, provided that the GPU has one of `readings`.
void add_watch(Gpu& gpu, const Report& report, std::string_view watch, std::initializer_list<Field> readings) {
  const auto* code = std::ranges::find_if(kCodes, [&](const DcgmCode& row) {
    return row.watch == watch &&
           std::ranges::any_of(report.findings, [&](const Finding& finding) { return shows(finding, row, gpu); });
  });
  if (code != kCodes.end()) {
    add(gpu.samples, Metric::exp_health_status, code->status, code->name, watch);
  } else if (std::ranges::any_of(readings, [&](Field field) { return gpu.readings.has(field); })) {
    add(gpu.samples, Metric::exp_health_status, 0, "DCGM_FR_OK", watch);
  }
}

void add_overall_watch(Gpu& gpu) {
  if (gpu.state == GpuState::lost || gpu.state == GpuState::missing) {
    add(gpu.samples, Metric::exp_health_status, kFail, "DCGM_FR_FALLEN_OFF_BUS", "ALL");
  } else if (is_down(gpu.state)) {
    add(gpu.samples, Metric::exp_health_status, kFail, "DCGM_FR_NVML_API", "ALL");
  } else {
    add(gpu.samples, Metric::exp_health_status, 0, "DCGM_FR_OK", "ALL");
  }
}

}  // namespace

void add_health_watches(Frame& frame, const Report* report) {
  using enum Field;
  for (Gpu& gpu : frame.gpus) {
    if (gpu.state == GpuState::unknown) {
      continue;
    }
    add_overall_watch(gpu);
    if (report != nullptr) {
      add_watch(gpu, *report, "MEM", {remap_failed, ecc_dbe_volatile, remap_pending, retired_pending});
      add_watch(gpu, *report, "PCIE", {pcie_replays});
      add_watch(gpu, *report, "NVLINK", {nvlink_recoveries, nvlink_dl_recoveries, nvlink_recovery_errors});
      add_watch(gpu, *report, "THERMAL", {clock_events});
      add_watch(gpu, *report, "POWER", {clock_events});
    }
  }
}

}  // namespace gpusleuth
