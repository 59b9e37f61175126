#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "base/error.hpp"
#include "sources/gpu/shared_progress.hpp"

// Our own declarations of NVML, so that building needs nothing from NVIDIA. A test holds every one of them
// against the real nvml.h.
namespace gpusleuth::nvml {

using Return = unsigned;
using Wide = unsigned long long;
using Device = struct DeviceTag*;
using InstanceHandle = struct InstanceHandleTag*;
using EventSet = struct EventSetTag*;
using GpmSample = struct GpmSampleTag*;

#define NVML_CONSTANT(name, value, theirs) inline constexpr unsigned name = value;
#include "sources/nvidia/nvml_constants.inc"
#undef NVML_CONSTANT

inline constexpr unsigned kAllLinks = ~0U;
inline constexpr unsigned kNoInstance = ~0U;
inline constexpr Wide kNotAvailable = ~0ULL;

// The value of a structure's `version` member, as NVML_STRUCT_VERSION makes it.
template <class Struct>
constexpr unsigned struct_version(unsigned version) {
  return static_cast<unsigned>(sizeof(Struct)) | (version << 24U);
}

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> bus_id;
};

struct Memory {
  Wide total, free, used;
};

struct MemoryV2 {
  unsigned version = struct_version<MemoryV2>(2);
  Wide total{}, reserved{}, free{}, used{};
};

struct Temperature {
  unsigned version = struct_version<Temperature>(1);
  unsigned sensor = kSensorGpu;
  int celsius{};
};

struct Utilization {
  unsigned gpu, memory;
};

struct FieldValue {
  unsigned id, scope;
  long long timestamp, latency;
  unsigned type;
  Return status;
  Wide value;  // a union of all the types
};

struct ProcessInfo {
  unsigned pid;
  Wide memory;
  unsigned gpu_instance, compute_instance;
};

struct ProcessUtilization {
  unsigned pid;
  Wide timestamp;
  unsigned sm, memory, encoder, decoder;
};

struct MigAttributes {
  std::array<unsigned, 6> engine_counts;
  unsigned gpu_slices, compute_slices;
  Wide memory_mib;
};

struct InstanceInfo {
  Device parent;
  unsigned id, profile, first_slice, slices;
};

struct LicensableFeatures {
  struct Feature {
    unsigned code, state;
    std::array<char, 276> description;
  };
  int supported;
  unsigned count;
  std::array<Feature, 3> features;
};

struct FabricInfo {
  std::array<unsigned char, 16> cluster;
  Return status;
  unsigned clique;
  unsigned char state;
};

// Version 3. Version 2 is the same without the summary.
struct FabricInfoV {
  unsigned version = struct_version<FabricInfoV>(3);
  std::array<unsigned char, 16> cluster{};
  Return status{};
  unsigned clique{};
  unsigned char state{};
  unsigned health_mask{};
  unsigned char health_summary{};
};
inline constexpr unsigned kFabricInfoV2 = offsetof(FabricInfoV, health_summary) | (2U << 24U);

struct SramStatus {
  unsigned version = struct_version<SramStatus>(1);
  std::array<Wide, 11> counts{};
  unsigned limit_exceeded{};
};

struct UnrepairableMemory {
  unsigned flag;
};

struct EventData {
  Device device;
  Wide type, data;
  unsigned gpu_instance, compute_instance;
};

struct GpmSupport {
  unsigned version = kGpmSupportVersion;
  unsigned supported{};
};

struct GpmMetrics {
  struct Value {
    unsigned id;
    Return status;
    double value;
    std::array<char*, 3> names;
  };
  unsigned version, count;
  GpmSample older, newer;
  std::array<Value, 512> values;  // the header's array grows with each release
};

// One NVML function. Calling it notes the call for the hang timeout, and gives kFunctionNotFound if the driver is too
// old to have it.
template <class Signature>
struct Call;

template <class... Parameters>
struct Call<Return(Parameters...)> {
  Return (*function)(Parameters...) = nullptr;

  Return operator()(Parameters... arguments) const {
    note_driver_call();
    if (function == nullptr) {
      return kFunctionNotFound;
    }
    return function(arguments...);
  }

  explicit operator bool() const { return function != nullptr; }

  // This function if the driver has it, and otherwise the one that it replaced.
  [[nodiscard]] Call or_older(Call older) const {
    if (function == nullptr) {
      return older;
    }
    return *this;
  }
};

// The functions of nvml_calls.inc. Any thread may call them.
struct Api {
  // Fails if the library cannot be loaded. It stays loaded for the life of the process.
  static Result<Api> load(const char* library);

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define NVML_CALL(name, symbol, parameters) Call<Return parameters> name;
#include "sources/nvidia/nvml_calls.inc"
#undef NVML_CALL
};

// Explains an error code to the user.
std::string describe(Return code);

// For a call about the driver as a whole. The code is one of source_errors, or 0.
Error driver_error(Return code);

}  // namespace gpusleuth::nvml
