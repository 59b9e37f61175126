// Field values and GPM. The scenario names them as nvml.h does, so an id that we get wrong reads the wrong value.

#include <chrono>
#include <cmath>
#include <map>
#include <span>

#include "scenario.hpp"

using fake::call;
using fake::Json;
using fake::member;
using fake::number;

// NOLINTNEXTLINE(readability-identifier-naming): nvml.h names it
struct nvmlGpmSample_st {
  std::chrono::steady_clock::time_point time;
  std::shared_ptr<const Json> metrics;
  double cost_of_metrics = 0;
};

namespace {

// clang-format off
#define FIELD(name) {NVML_FI_DEV_##name, #name}
const std::map<unsigned, std::string_view> kFields{
    FIELD(ECC_CURRENT), FIELD(ECC_SBE_VOL_TOTAL), FIELD(ECC_DBE_VOL_TOTAL), FIELD(ECC_SBE_AGG_TOTAL), FIELD(ECC_DBE_AGG_TOTAL),
    FIELD(RETIRED_SBE), FIELD(RETIRED_DBE), FIELD(RETIRED_PENDING), FIELD(GET_GPU_RECOVERY_ACTION),
    FIELD(REMAPPED_COR), FIELD(REMAPPED_UNC), FIELD(REMAPPED_PENDING), FIELD(REMAPPED_FAILURE),
    FIELD(PERF_POLICY_POWER), FIELD(PERF_POLICY_THERMAL), FIELD(PERF_POLICY_SYNC_BOOST), FIELD(PERF_POLICY_BOARD_LIMIT),
    FIELD(PERF_POLICY_LOW_UTILIZATION), FIELD(PERF_POLICY_RELIABILITY),
    FIELD(MEMORY_TEMP), FIELD(TOTAL_ENERGY_CONSUMPTION), FIELD(POWER_INSTANT),
    FIELD(NVLINK_THROUGHPUT_DATA_TX), FIELD(NVLINK_THROUGHPUT_DATA_RX),
    FIELD(NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL), FIELD(NVLINK_CRC_DATA_ERROR_COUNT_TOTAL),
    FIELD(NVLINK_REPLAY_ERROR_COUNT_TOTAL), FIELD(NVLINK_RECOVERY_ERROR_COUNT_TOTAL),
    FIELD(NVLINK_ERROR_DL_CRC), FIELD(NVLINK_ERROR_DL_RECOVERY), FIELD(NVLINK_ERROR_DL_REPLAY),
    FIELD(NVLINK_COUNT_RCV_ERRORS), FIELD(NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS),
    FIELD(NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS), FIELD(NVLINK_COUNT_LINK_RECOVERY_EVENTS)};

#define GPM(name) {NVML_GPM_METRIC_##name, #name}
const std::map<unsigned, std::string_view> kGpmMetrics{
    GPM(GRAPHICS_UTIL), GPM(SM_UTIL), GPM(SM_OCCUPANCY), GPM(INTEGER_UTIL), GPM(ANY_TENSOR_UTIL), GPM(DFMA_TENSOR_UTIL),
    GPM(HMMA_TENSOR_UTIL), GPM(IMMA_TENSOR_UTIL), GPM(DRAM_BW_UTIL), GPM(FP64_UTIL), GPM(FP32_UTIL), GPM(FP16_UTIL),
    GPM(PCIE_TX_PER_SEC), GPM(PCIE_RX_PER_SEC), GPM(NVLINK_TOTAL_TX_PER_SEC), GPM(NVLINK_TOTAL_RX_PER_SEC)};
// clang-format on

std::optional<double> look_up(const std::map<unsigned, std::string_view>& names, unsigned id, const Json& values) {
  const auto name = names.find(id);
  if (name == names.end()) {
    return std::nullopt;
  }
  return number(values, name->second);
}

void answer(nvmlFieldValue_t& field, const Json& gpu) {
  const auto value = look_up(kFields, field.fieldId, member(gpu, "fields"));
  field.nvmlReturn = value ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
  // Garbage where the real library leaves it undefined.
  field.value.ullVal = 0xDEADBEEFDEADBEEF;
  field.valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
  if (!value) {
    return;
  }
  const bool throughput =
      field.fieldId == NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX || field.fieldId == NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX;
  double links = 1;
  if (throughput && field.scopeId != ~0U) {
    links = number(member(gpu, "values"), "nvlinks").value_or(1);
  }
  if (field.fieldId == NVML_FI_DEV_MEMORY_TEMP || field.fieldId == NVML_FI_DEV_POWER_INSTANT) {
    field.value.uiVal = static_cast<unsigned>(*value);
    // The memory temperature keeps the wrong type, as on the drivers that DCGM works around.
    if (field.fieldId == NVML_FI_DEV_POWER_INSTANT) {
      field.valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
    }
  } else {
    field.value.ullVal = static_cast<unsigned long long>(*value / links);
  }
}

nvmlReturn_t take_sample(const Json& gpu, const Json& entity, nvmlGpmSample_t sample) {
  *sample = {std::chrono::steady_clock::now(), std::make_shared<const Json>(member(entity, "gpm")),
             fake::cost_of(gpu, "nvmlGpmMetricsGet")};
  if (sample->metrics->is_null()) {
    return NVML_ERROR_NOT_SUPPORTED;
  }
  return NVML_SUCCESS;
}

}  // namespace

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t* fields) {
  return call(device, __func__, [&](const Json& gpu) {
    fake::CpuCost cost;
    for (nvmlFieldValue_t& field : std::span(fields, static_cast<size_t>(count))) {
      if (const auto name = kFields.find(field.fieldId); name != kFields.end()) {
        cost.add(fake::cost_of(gpu, name->second));
      }
      answer(field, gpu);
    }
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t* out) {
  return call(device, __func__, [&](const Json& gpu) {
    out->isSupportedDevice = gpu.contains("gpm") ? 1 : 0;
    if (out->version != NVML_GPM_SUPPORT_VERSION) {
      return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    }
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* out) {
  *out = new nvmlGpmSample_st();
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) {
  delete sample;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample) {
  return call(device, __func__, [&](const Json& gpu) { return take_sample(gpu, gpu, sample); });
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t device, unsigned instance_id, nvmlGpmSample_t sample) {
  return call(device, __func__, [&](const Json& gpu) {
    for (const Json& instance : member(gpu, "mig")) {
      if (instance["id"] == instance_id) {
        return take_sample(gpu, instance, sample);
      }
    }
    return NVML_ERROR_INVALID_ARGUMENT;
  });
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* request) {
  if (request->version != NVML_GPM_METRICS_GET_VERSION) {
    return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  }
  if (!request->sample1->metrics || !request->sample2->metrics) {
    return NVML_ERROR_INVALID_ARGUMENT;
  }
  const fake::CpuCost cost(request->sample2->cost_of_metrics);
  const bool too_close = request->sample2->time - request->sample1->time <= std::chrono::milliseconds(100);
  for (nvmlGpmMetric_t& metric : std::span(request->metrics, request->numMetrics)) {
    const auto value = look_up(kGpmMetrics, metric.metricId, *request->sample2->metrics);
    metric.nvmlReturn = value ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
    metric.value = value.value_or(42);
    // As on a real H100, which reports no error for this.
    if (too_close) {
      metric.value = metric.metricId == NVML_GPM_METRIC_DRAM_BW_UTIL ? std::nan("") : 0;
    }
  }
  return NVML_SUCCESS;
}
