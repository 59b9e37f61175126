// MIG, processes and events.

#include <chrono>
#include <map>
#include <mutex>

#include "scenario.hpp"

using fake::call;
using fake::Json;
using fake::member;

// NOLINTNEXTLINE(readability-identifier-naming): nvml.h names it
struct nvmlEventSet_st {
  std::mutex mutex;
  std::map<nvmlDevice_t, size_t> delivered;
  std::map<nvmlDevice_t, unsigned long long> types;
};

namespace {

constexpr unsigned kNoInstance = ~0U;

template <class Entry>
nvmlReturn_t copy_list(const std::vector<Entry>& entries, Entry* out, unsigned* count) {
  const bool fits = entries.empty() || (out != nullptr && entries.size() <= *count);
  *count = static_cast<unsigned>(entries.size());
  if (fits) {
    std::ranges::copy(entries, out);
  }
  if (!fits) {
    return NVML_ERROR_INSUFFICIENT_SIZE;
  }
  return NVML_SUCCESS;
}

nvmlReturn_t list_processes(nvmlDevice_t device, std::string_view function, bool graphics, unsigned* count,
                            nvmlProcessInfo_t* out) {
  return call(device, function, [&](const Json& entity) {
    std::vector<nvmlProcessInfo_t> list;
    for (const Json& process : member(entity, "processes")) {
      if (!graphics || process.value("graphics", false)) {
        list.push_back({process["pid"], process.value("memory", ~0ULL),
                        device->mig_slot < 0 ? kNoInstance : entity.value("id", 0U), 0});
      }
    }
    if (entity.contains("mig")) {
      return NVML_ERROR_NO_PERMISSION;
    }
    return copy_list(list, out, count);
  });
}

}  // namespace

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* current, unsigned* pending) {
  return call(device, __func__, [&](const Json& gpu) {
    *current = *pending = gpu.contains("mig") ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
    if (!member(gpu, "values").contains("mig_mode")) {
      return NVML_ERROR_NOT_SUPPORTED;
    }
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned* out) {
  *out = 7;
  return call(device, __func__, [](const Json& /*gpu*/) { return NVML_SUCCESS; });
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index, nvmlDevice_t* out) {
  *out = fake::mig_handle(device, index);
  return call(*out, __func__, [](const Json& /*instance*/) { return NVML_SUCCESS; });
}

nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned* out) {
  *out = device->mig_slot < 0 ? 0 : 1;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned* out) {
  return call(device, __func__, [&](const Json& instance) {
    *out = instance["id"];
    if (device->mig_slot < 0) {
      return NVML_ERROR_NOT_SUPPORTED;
    }
    return NVML_SUCCESS;
  });
}

// The handle of a GPU instance is that of its MIG device.
nvmlReturn_t nvmlDeviceGetGpuInstanceById(nvmlDevice_t device, unsigned id, nvmlGpuInstance_t* out) {
  unsigned slot = 0;
  const nvmlReturn_t found = call(device, __func__, [&](const Json& gpu) {
    for (const Json& instance : member(gpu, "mig")) {
      if (instance["id"] == id) {
        slot = instance["slot"];
        if (!instance.contains("first_slice")) {
          return NVML_ERROR_NO_PERMISSION;
        }
        return NVML_SUCCESS;
      }
    }
    return NVML_ERROR_NOT_FOUND;
  });
  *out = reinterpret_cast<nvmlGpuInstance_t>(fake::mig_handle(device, slot));
  return found;
}

nvmlReturn_t nvmlGpuInstanceGetInfo(nvmlGpuInstance_t handle, nvmlGpuInstanceInfo_t* out) {
  return call(reinterpret_cast<nvmlDevice_t>(handle), __func__, [&](const Json& instance) {
    *out = {};
    out->placement.start = instance.value("first_slice", 0U);
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetAttributes_v2(nvmlDevice_t device, nvmlDeviceAttributes_t* out) {
  *out = {};
  out->gpuInstanceSliceCount = 2;
  out->memorySizeMB = 9856;
  return call(device, __func__, [](const Json& /*instance*/) { return NVML_SUCCESS; });
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* out) {
  return list_processes(device, __func__, false, count, out);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* out) {
  return list_processes(device, __func__, true, count, out);
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device, nvmlProcessUtilizationSample_t* out, unsigned* count,
                                             unsigned long long since) {
  using std::chrono::system_clock;
  const auto now =
      static_cast<unsigned long long>(system_clock::now().time_since_epoch() / std::chrono::microseconds(1));
  return call(device, __func__, [&](const Json& gpu) {
    std::vector<nvmlProcessUtilizationSample_t> samples;
    for (const Json& process : member(gpu, "processes")) {
      if (const unsigned sm = process.value("sm", 0U); sm > 0 && now > since) {
        samples.push_back({process["pid"], now, sm, sm / 2, 0, 0});
      }
    }
    if (samples.empty()) {
      return NVML_ERROR_NOT_FOUND;
    }
    return copy_list(samples, out, count);
  });
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t* out) {
  static nvmlEventSet_st set;
  set.delivered.clear();
  set.types.clear();
  *out = &set;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types, nvmlEventSet_t set) {
  return call(device, __func__, [&](const Json& gpu) {
    const std::lock_guard lock(set->mutex);
    if ((types & ~member(gpu, "values").value("event_types", ~0ULL)) != 0) {
      return NVML_ERROR_NOT_SUPPORTED;
    }
    set->delivered.emplace(device, member(gpu, "xids").size());
    set->types[device] |= types;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t* out, unsigned /*timeout*/) {
  fake::block_while("events_hang");
  const auto root = fake::scenario();
  const std::lock_guard lock(set->mutex);
  for (auto& [device, delivered] : set->delivered) {
    const Json* gpu = fake::find_gpu(*root, device->id);
    while (gpu != nullptr && delivered < member(*gpu, "xids").size()) {
      const Json& xid = member(*gpu, "xids")[delivered++];
      const unsigned long long type =
          xid.value("unavailable", false) ? nvmlEventTypeGpuUnavailableError : nvmlEventTypeXidCriticalError;
      if ((set->types[device] & type) != 0) {
        *out = {device, type, xid.value("code", 0ULL), xid.value("instance", kNoInstance), kNoInstance};
        return NVML_SUCCESS;
      }
    }
  }
  return NVML_ERROR_TIMEOUT;
}
