// Holds our declarations of NVML against NVIDIA's own header.

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <gtest/gtest.h>
#include <nvml.h>

#include <cstddef>
#include <type_traits>

#include "sources/nvidia/nvml.hpp"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace gpusleuth::nvml {
namespace {

// What we call each of their types. An enumeration is an unsigned of the same size.
template <class Theirs>
struct Ours {
  static_assert(!std::is_enum_v<Theirs> || sizeof(Theirs) == sizeof(unsigned));
  using Type = std::conditional_t<std::is_enum_v<Theirs>, unsigned, Theirs>;
};
template <class Theirs>
struct Ours<Theirs*> {
  using Type = typename Ours<Theirs>::Type*;
};
template <class Result, class... Parameters>
struct Ours<Result(Parameters...)> {
  using Type = typename Ours<Result>::Type(typename Ours<Parameters>::Type...);
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SAME(theirs, ours) \
  template <>              \
  struct Ours<theirs> {    \
    using Type = ours;     \
  };
SAME(nvmlDevice_t, Device)
SAME(nvmlGpuInstance_t, InstanceHandle)
SAME(nvmlGpuInstanceInfo_t, InstanceInfo)
SAME(nvmlEventSet_t, EventSet)
SAME(nvmlGpmSample_t, GpmSample)
SAME(nvmlPciInfo_t, PciInfo)
SAME(nvmlMemory_t, Memory)
SAME(nvmlBAR1Memory_t, Memory)
SAME(nvmlMemory_v2_t, MemoryV2)
SAME(nvmlTemperature_t, Temperature)
SAME(nvmlUtilization_t, Utilization)
SAME(nvmlFieldValue_t, FieldValue)
SAME(nvmlProcessInfo_t, ProcessInfo)
SAME(nvmlProcessUtilizationSample_t, ProcessUtilization)
SAME(nvmlDeviceAttributes_t, MigAttributes)
SAME(nvmlGridLicensableFeatures_t, LicensableFeatures)
SAME(nvmlGridLicensableFeature_t, LicensableFeatures::Feature)
SAME(nvmlGpuFabricInfo_t, FabricInfo)
SAME(nvmlGpuFabricInfoV_t, FabricInfoV)
SAME(nvmlEccSramErrorStatus_t, SramStatus)
SAME(nvmlUnrepairableMemoryStatus_v1_t, UnrepairableMemory)
SAME(nvmlEventData_t, EventData)
SAME(nvmlGpmSupport_t, GpmSupport)
SAME(nvmlGpmMetric_t, GpmMetrics::Value)
SAME(nvmlGpmMetricsGet_t, GpmMetrics)

TEST(NvmlAbi, EveryFunctionHasTheHeadersParameters) {
#define NVML_CALL(name, symbol, parameters) \
  EXPECT_TRUE((std::is_same_v<Ours<decltype(symbol)>::Type, Return parameters>)) << #symbol;
#include "sources/nvidia/nvml_calls.inc"
#undef NVML_CALL
}
// NOLINTEND(bugprone-macro-parentheses)

TEST(NvmlAbi, EveryConstantHasTheHeadersValue) {
#define NVML_CONSTANT(name, value, theirs) EXPECT_EQ(name, static_cast<unsigned>(theirs)) << #theirs;
#include "sources/nvidia/nvml_constants.inc"
#undef NVML_CONSTANT
  EXPECT_EQ(MemoryV2().version, nvmlMemory_v2);
  EXPECT_EQ(Temperature().version, nvmlTemperature_v1);
  EXPECT_EQ(FabricInfoV().version, nvmlGpuFabricInfo_v3);
  EXPECT_EQ(kFabricInfoV2, nvmlGpuFabricInfo_v2);
  EXPECT_EQ(SramStatus().version, nvmlEccSramErrorStatus_v1);
  EXPECT_EQ(kNotAvailable, static_cast<Wide>(NVML_VALUE_NOT_AVAILABLE));
}

#define SIZE(Theirs) EXPECT_EQ(sizeof(Theirs), sizeof(Ours<Theirs>::Type))
#define MEMBER(Theirs, theirs, ours)                                       \
  EXPECT_EQ(offsetof(Theirs, theirs), offsetof(Ours<Theirs>::Type, ours)); \
  EXPECT_EQ(sizeof(Theirs::theirs), sizeof(Ours<Theirs>::Type::ours))

TEST(NvmlAbi, EveryStructureHasTheHeadersLayout) {
  SIZE(nvmlPciInfo_t);
  MEMBER(nvmlPciInfo_t, domain, domain);
  MEMBER(nvmlPciInfo_t, bus, bus);
  MEMBER(nvmlPciInfo_t, device, device);
  MEMBER(nvmlPciInfo_t, busId, bus_id);
  SIZE(nvmlMemory_t);
  MEMBER(nvmlMemory_t, total, total);
  MEMBER(nvmlMemory_t, free, free);
  MEMBER(nvmlMemory_t, used, used);
  SIZE(nvmlBAR1Memory_t);
  MEMBER(nvmlBAR1Memory_t, bar1Total, total);
  MEMBER(nvmlBAR1Memory_t, bar1Free, free);
  MEMBER(nvmlBAR1Memory_t, bar1Used, used);
  SIZE(nvmlMemory_v2_t);
  MEMBER(nvmlMemory_v2_t, total, total);
  MEMBER(nvmlMemory_v2_t, reserved, reserved);
  MEMBER(nvmlMemory_v2_t, free, free);
  MEMBER(nvmlMemory_v2_t, used, used);
  SIZE(nvmlTemperature_t);
  MEMBER(nvmlTemperature_t, sensorType, sensor);
  MEMBER(nvmlTemperature_t, temperature, celsius);
  SIZE(nvmlUtilization_t);
  MEMBER(nvmlUtilization_t, gpu, gpu);
  MEMBER(nvmlUtilization_t, memory, memory);
  SIZE(nvmlFieldValue_t);
  MEMBER(nvmlFieldValue_t, fieldId, id);
  MEMBER(nvmlFieldValue_t, scopeId, scope);
  MEMBER(nvmlFieldValue_t, valueType, type);
  MEMBER(nvmlFieldValue_t, nvmlReturn, status);
  MEMBER(nvmlFieldValue_t, value, value);
  SIZE(nvmlProcessInfo_t);
  MEMBER(nvmlProcessInfo_t, pid, pid);
  MEMBER(nvmlProcessInfo_t, usedGpuMemory, memory);
  SIZE(nvmlProcessUtilizationSample_t);
  MEMBER(nvmlProcessUtilizationSample_t, pid, pid);
  MEMBER(nvmlProcessUtilizationSample_t, timeStamp, timestamp);
  MEMBER(nvmlProcessUtilizationSample_t, smUtil, sm);
  MEMBER(nvmlProcessUtilizationSample_t, memUtil, memory);
  MEMBER(nvmlProcessUtilizationSample_t, encUtil, encoder);
  MEMBER(nvmlProcessUtilizationSample_t, decUtil, decoder);
  SIZE(nvmlGpuInstanceInfo_t);
  EXPECT_EQ(offsetof(nvmlGpuInstanceInfo_t, placement.start), offsetof(InstanceInfo, first_slice));
  SIZE(nvmlDeviceAttributes_t);
  MEMBER(nvmlDeviceAttributes_t, gpuInstanceSliceCount, gpu_slices);
  MEMBER(nvmlDeviceAttributes_t, memorySizeMB, memory_mib);
  SIZE(nvmlGridLicensableFeatures_t);
  MEMBER(nvmlGridLicensableFeatures_t, isGridLicenseSupported, supported);
  MEMBER(nvmlGridLicensableFeatures_t, licensableFeaturesCount, count);
  MEMBER(nvmlGridLicensableFeatures_t, gridLicensableFeatures, features);
  MEMBER(nvmlGridLicensableFeature_t, featureCode, code);
  MEMBER(nvmlGridLicensableFeature_t, featureState, state);
  SIZE(nvmlGpuFabricInfo_t);
  MEMBER(nvmlGpuFabricInfo_t, status, status);
  MEMBER(nvmlGpuFabricInfo_t, state, state);
  SIZE(nvmlGpuFabricInfoV_t);
  MEMBER(nvmlGpuFabricInfoV_t, status, status);
  MEMBER(nvmlGpuFabricInfoV_t, state, state);
  MEMBER(nvmlGpuFabricInfoV_t, healthMask, health_mask);
  MEMBER(nvmlGpuFabricInfoV_t, healthSummary, health_summary);
  SIZE(nvmlEccSramErrorStatus_t);
  MEMBER(nvmlEccSramErrorStatus_t, bThresholdExceeded, limit_exceeded);
  SIZE(nvmlUnrepairableMemoryStatus_v1_t);
  SIZE(nvmlEventData_t);
  MEMBER(nvmlEventData_t, eventType, type);
  MEMBER(nvmlEventData_t, eventData, data);
  MEMBER(nvmlEventData_t, gpuInstanceId, gpu_instance);
  SIZE(nvmlGpmSupport_t);
  MEMBER(nvmlGpmSupport_t, isSupportedDevice, supported);
  SIZE(nvmlGpmMetric_t);
  MEMBER(nvmlGpmMetric_t, metricId, id);
  MEMBER(nvmlGpmMetric_t, nvmlReturn, status);
  MEMBER(nvmlGpmMetric_t, value, value);
  MEMBER(nvmlGpmMetricsGet_t, numMetrics, count);
  EXPECT_EQ(offsetof(nvmlGpmMetricsGet_t, sample1), offsetof(GpmMetrics, older));
  EXPECT_EQ(offsetof(nvmlGpmMetricsGet_t, sample2), offsetof(GpmMetrics, newer));
  EXPECT_EQ(offsetof(nvmlGpmMetricsGet_t, metrics), offsetof(GpmMetrics, values));
  EXPECT_LE(sizeof(nvmlGpmMetricsGet_t), sizeof(GpmMetrics));
}

}  // namespace
}  // namespace gpusleuth::nvml
