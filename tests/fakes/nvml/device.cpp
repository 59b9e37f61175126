// Start-up, identity and plain readings.

#include <array>
#include <cstdio>
#include <thread>

#include "scenario.hpp"

using fake::call;
using fake::copy_text;
using fake::give;
using fake::Json;
using fake::member;
using fake::number;

namespace {

unsigned long long bytes(const Json& gpu, std::string_view key) {
  return static_cast<unsigned long long>(number(member(gpu, "values"), key).value_or(0));
}

nvmlReturn_t give_text(nvmlDevice_t device, std::string_view function, const std::string& text, char* out,
                       unsigned length) {
  return call(device, function, [&](const Json& /*gpu*/) { return copy_text(text, out, length); });
}

bool is_mig_parent(const Json& gpu) { return member(gpu, "mig").is_array(); }

const char* clock_key(nvmlClockType_t type) {
  switch (type) {
    case NVML_CLOCK_MEM:
      return "memory_clock";
    case NVML_CLOCK_VIDEO:
      return "video_clock";
    case NVML_CLOCK_SM:
      return "sm_clock";
    default:
      return "graphics_clock";
  }
}

const char* inforom_version(nvmlInforomObject_t object) {
  switch (object) {
    case NVML_INFOROM_OEM:
      return "2.1";
    case NVML_INFOROM_ECC:
      return "7.16";
    default:
      return "1.0";
  }
}

// What the calls about memory return.
nvmlReturn_t memory_status(const Json& gpu) {
  if (is_mig_parent(gpu)) {
    return NVML_ERROR_NO_PERMISSION;
  }
  if (bytes(gpu, "memory_total") == 0) {
    return NVML_ERROR_NOT_SUPPORTED;
  }
  return NVML_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define READING(function, Type, key) \
  nvmlReturn_t function(nvmlDevice_t device, Type* out) { return give(device, #function, key, out); }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
READING(nvmlDeviceGetBrand, nvmlBrandType_t, "brand")
READING(nvmlDeviceGetFanSpeed, unsigned, "fan_speed")
READING(nvmlDeviceGetPowerUsage, unsigned, "power")
READING(nvmlDeviceGetTotalEnergyConsumption, unsigned long long, "energy")
READING(nvmlDeviceGetPowerManagementLimit, unsigned, "power_limit")
READING(nvmlDeviceGetPowerManagementDefaultLimit, unsigned, "power_limit_default")
READING(nvmlDeviceGetEnforcedPowerLimit, unsigned, "power_limit_enforced")
READING(nvmlDeviceGetCurrentClocksEventReasons, unsigned long long, "clock_events")
READING(nvmlDeviceGetPerformanceState, nvmlPstates_t, "pstate")
READING(nvmlDeviceGetCurrPcieLinkGeneration, unsigned, std::getenv("FAKE_GPU_LOADED") != nullptr ? "pcie_gen_loaded" : "pcie_gen")
READING(nvmlDeviceGetCurrPcieLinkWidth, unsigned, "pcie_width")
READING(nvmlDeviceGetMaxPcieLinkGeneration, unsigned, "pcie_max_gen")
READING(nvmlDeviceGetMaxPcieLinkWidth, unsigned, "pcie_max_width")
READING(nvmlDeviceGetPcieReplayCounter, unsigned, "pcie_replays")
// clang-format on

nvmlReturn_t nvmlInit_v2() {
  fake::block_while("init_hangs");
  fake::enumerate();
  return fake::scenario()->value("init_error", NVML_SUCCESS);
}

nvmlReturn_t nvmlInitWithFlags(unsigned /*flags*/) { return nvmlInit_v2(); }
nvmlReturn_t nvmlShutdown() { return NVML_SUCCESS; }
const char* nvmlErrorString(nvmlReturn_t /*result*/) { return "error of the fake library"; }
nvmlReturn_t nvmlSystemGetDriverVersion(char* out, unsigned length) {
  return copy_text(fake::scenario()->value("driver_version", "580.00.00"), out, length);
}
nvmlReturn_t nvmlSystemGetNVMLVersion(char* out, unsigned length) { return copy_text("13.580.00.00", out, length); }

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int* out) {
  *out = 13000;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* out) {
  *out = fake::gpu_count();
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* out) {
  *out = fake::gpu_handle(index);
  return call(*out, __func__, [](const Json& /*gpu*/) { return NVML_SUCCESS; });
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* address, nvmlDevice_t* out) {
  const auto bus = static_cast<unsigned>(std::strtoul(std::strchr(address, ':') + 1, nullptr, 16));
  return nvmlDeviceGetHandleByIndex_v2((bus - 0x1AU) / 0x10U, out);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* out) {
  return call(device, __func__, [&](const Json& /*gpu*/) {
    *out = {};
    out->bus = 0x1AU + (0x10U * static_cast<unsigned>(device->id));
    (void)std::snprintf(out->busId, sizeof out->busId, NVML_DEVICE_PCI_BUS_ID_FMT, out->domain, out->bus, out->device);
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* out, unsigned length) {
  return call(device, __func__, [&](const Json& entity) {
    std::string own = "GPU-fake-";
    if (device->mig_slot >= 0) {
      own = "MIG-fake-" + std::to_string(device->mig_slot) + "-";
    }
    return copy_text(entity.value("uuid", own + std::to_string(device->id)), out, length);
  });
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* out, unsigned length) {
  return call(device, __func__, [&](const Json& entity) { return copy_text(entity.value("name", ""), out, length); });
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t device, char* out, unsigned length) {
  return give_text(device, __func__, "100" + std::to_string(device->id), out, length);
}

nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t device, char* out, unsigned length) {
  return give_text(device, __func__, "96.00.00.00.01", out, length);
}

nvmlReturn_t nvmlDeviceGetInforomVersion(nvmlDevice_t device, nvmlInforomObject_t object, char* out, unsigned length) {
  return give_text(device, __func__, inforom_version(object), out, length);
}

nvmlReturn_t nvmlDeviceGetInforomImageVersion(nvmlDevice_t device, char* out, unsigned length) {
  return give_text(device, __func__, "G000.0000.00.01", out, length);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
  *minor = 0;
  return give(device, __func__, "compute_major", major);
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned* out) {
  // Not the index, as on real machines.
  *out = static_cast<unsigned>(device->id) ^ 1U;
  return call(device, __func__, [](const Json& /*gpu*/) { return NVML_SUCCESS; });
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned* out) {
  if (sensor != NVML_TEMPERATURE_GPU) {
    return NVML_ERROR_INVALID_ARGUMENT;
  }
  return give(device, __func__, "temperature", out);
}

nvmlReturn_t nvmlDeviceGetTemperatureThreshold(nvmlDevice_t device, nvmlTemperatureThresholds_t kind, unsigned* out) {
  switch (kind) {
    case NVML_TEMPERATURE_THRESHOLD_SHUTDOWN:
      return give(device, __func__, "shutdown_temp", out);
    case NVML_TEMPERATURE_THRESHOLD_SLOWDOWN:
      return give(device, __func__, "slowdown_temp", out);
    case NVML_TEMPERATURE_THRESHOLD_MEM_MAX:
      return give(device, __func__, "memory_max_temp", out);
    case NVML_TEMPERATURE_THRESHOLD_GPU_MAX:
      return give(device, __func__, "gpu_max_temp", out);
    default:
      return NVML_ERROR_NOT_SUPPORTED;
  }
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimitConstraints(nvmlDevice_t device, unsigned* lowest, unsigned* highest) {
  give(device, __func__, "power_limit_min", lowest);
  return give(device, __func__, "power_limit_max", highest);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* out) {
  return give(device, __func__, clock_key(type), out);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* out) {
  return give(device, __func__, std::string("max_") + clock_key(type), out);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* out) {
  return call(device, __func__, [&](const Json& gpu) {
    *out = {static_cast<unsigned>(bytes(gpu, "gpu_util")), static_cast<unsigned>(bytes(gpu, "memory_util"))};
    if (is_mig_parent(gpu) || !number(member(gpu, "values"), "gpu_util")) {
      return NVML_ERROR_NOT_SUPPORTED;
    }
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t device, unsigned* out, unsigned* period) {
  *period = 200000;
  return give(device, __func__, "encoder_util", out);
}

nvmlReturn_t nvmlDeviceGetDecoderUtilization(nvmlDevice_t device, unsigned* out, unsigned* period) {
  *period = 200000;
  return give(device, __func__, "decoder_util", out);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* out) {
  return call(device, __func__, [&](const Json& gpu) {
    if (out->version != nvmlMemory_v2) {
      return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    }
    out->total = bytes(gpu, "memory_total");
    out->reserved = bytes(gpu, "memory_reserved");
    out->used = bytes(gpu, "memory_used");
    out->free = out->total - out->reserved - out->used;
    return memory_status(gpu);
  });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* out) {
  return call(device, __func__, [&](const Json& gpu) {
    out->total = bytes(gpu, "memory_total");
    out->used = bytes(gpu, "memory_used") + bytes(gpu, "memory_reserved");
    out->free = out->total - out->used;
    return memory_status(gpu);
  });
}

nvmlReturn_t nvmlDeviceGetBAR1MemoryInfo(nvmlDevice_t device, nvmlBAR1Memory_t* out) {
  return call(device, __func__, [&](const Json& gpu) {
    out->bar1Total = bytes(gpu, "bar1_total");
    out->bar1Used = bytes(gpu, "bar1_used");
    out->bar1Free = out->bar1Total - out->bar1Used;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t kind, nvmlEccCounterType_t span,
                                         unsigned long long* out) {
  const std::string key = std::string(kind == NVML_MEMORY_ERROR_TYPE_CORRECTED ? "corrected" : "uncorrected") +
                          (span == NVML_VOLATILE_ECC ? "_volatile" : "_aggregate");
  return give(device, __func__, key, out);
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned* correctable, unsigned* uncorrectable,
                                       unsigned* pending, unsigned* failed) {
  *correctable = 5;
  *uncorrectable = 6;
  *pending = 0;
  return give(device, __func__, "remap_failed", failed);
}

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t device, nvmlPcieUtilCounter_t counter, unsigned* out) {
  // The real call counts bytes for this long.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  return give(device, __func__, counter == NVML_PCIE_UTIL_TX_BYTES ? "pcie_tx" : "pcie_rx", out);
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t* out) {
  return call(device, __func__, [&](const Json& gpu) {
    *out = NVML_FEATURE_ENABLED;
    if (number(member(gpu, "values"), "nvlink_down") == link) {
      *out = NVML_FEATURE_DISABLED;
    }
    if (link < bytes(gpu, "nvlinks")) {
      return NVML_SUCCESS;
    }
    return NVML_ERROR_NOT_SUPPORTED;
  });
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t device, nvmlDevice_t /*peer*/, nvmlGpuP2PCapsIndex_t index,
                                    nvmlGpuP2PStatus_t* out) {
  return give(device, __func__, index == NVML_P2P_CAPS_INDEX_NVLINK ? "p2p_status" : "p2p_read_status", out);
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t device, nvmlGpuFabricInfo_t* out) {
  *out = {};
  return give(device, __func__, "fabric_state", &out->state);
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, nvmlGpuFabricInfoV_t* out) {
  return call(device, __func__, [&](const Json& gpu) {
    const Json& values = member(gpu, "values");
    const double newest = number(values, "fabric_version").value_or(3);
    const bool is_v3 = out->version == nvmlGpuFabricInfo_v3;
    const bool is_known = (is_v3 && newest >= 3) || (out->version == nvmlGpuFabricInfo_v2 && newest >= 2);
    if (!is_known) {
      return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    }
    out->status = NVML_SUCCESS;
    out->state = static_cast<nvmlGpuFabricState_t>(bytes(gpu, "fabric_state"));
    out->healthMask = static_cast<unsigned>(bytes(gpu, "fabric_health_mask"));
    if (is_v3) {
      out->healthSummary = static_cast<unsigned char>(bytes(gpu, "fabric_health_summary"));
    }
    if (!number(values, "fabric_state")) {
      return NVML_ERROR_NOT_SUPPORTED;
    }
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t device, nvmlEccSramErrorStatus_t* out) {
  if (out->version != nvmlEccSramErrorStatus_v1) {
    return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  }
  return give(device, __func__, "sram_limit_exceeded", &out->bThresholdExceeded);
}

nvmlReturn_t nvmlDeviceGetUnrepairableMemoryFlag_v1(nvmlDevice_t device, nvmlUnrepairableMemoryStatus_v1_t* out) {
  return give(device, __func__, "memory_unrepairable", &out->bUnrepairableMemory);
}

nvmlReturn_t nvmlDeviceValidateInforom(nvmlDevice_t device) {
  unsigned corrupt = 0;
  const nvmlReturn_t code = give(device, __func__, "inforom_corrupt", &corrupt);
  if (corrupt != 0) {
    return NVML_ERROR_CORRUPTED_INFOROM;
  }
  return code;
}

nvmlReturn_t nvmlDeviceGetGridLicensableFeatures_v4(nvmlDevice_t device, nvmlGridLicensableFeatures_t* out) {
  *out = {};
  out->licensableFeaturesCount = 2;
  out->gridLicensableFeatures[1].featureCode = NVML_GRID_LICENSE_FEATURE_CODE_VGPU;
  out->gridLicensableFeatures[1].featureState = 1;
  return give(device, __func__, "vgpu_supported", &out->isGridLicenseSupported);
}
