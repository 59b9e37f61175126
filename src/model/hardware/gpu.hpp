#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/billing/tenant.hpp"
#include "model/hardware/pci_address.hpp"
#include "model/readings/field.hpp"
#include "model/readings/metric.hpp"

namespace gpusleuth {

enum class Vendor : uint8_t { nvidia, amd };

constexpr std::string_view name_of(Vendor vendor) { return vendor == Vendor::nvidia ? "nvidia" : "amd"; }

// The texts that describe a GPU. Its numbers are Fields.
enum class Attribute : uint8_t {
  uuid,
  pci_bus_id,
  model,
  brand,
  serial,
  architecture,
  driver_version,
  nvml_version,
  vbios_version,
  inforom_oem_version,
  inforom_ecc_version,
  inforom_power_version,
  inforom_image_version,
  xgmi_hive,
};
inline constexpr size_t kAttributeCount = static_cast<size_t>(Attribute::xgmi_hive) + 1;

// What does not change about a GPU while its driver is loaded. An attribute that is not known is empty.
struct GpuIdentity {
  Vendor vendor = Vendor::nvidia;
  std::optional<PciAddress> pci;  // absent for a GPU that has never answered
  bool profiles_itself = false;   // the driver gives the profiling fields, so DCGM is not needed
  bool reports_events = false;    // the driver tells us its Xids, even where the kernel log is closed
  std::array<std::string, kAttributeCount> attributes;

  std::string& operator[](Attribute attribute) { return attributes[static_cast<size_t>(attribute)]; }
  const std::string& operator[](Attribute attribute) const { return attributes[static_cast<size_t>(attribute)]; }

  void set_address(PciAddress address) {
    pci = address;
    (*this)[Attribute::pci_bus_id] = address.nvml_form();
  }
};

// When each field was last read. A field that is read less often than frames are made stands in several frames,
// with the same time. A field without a time counts as new in every frame.
class ReadTimes {
 public:
  // Records that each field that `readings` has was read at `time`.
  void note(const Readings& readings, TimePoint time) {
    for (const FieldInfo& about : kFields) {
      if (readings.has(about.field)) {
        TimePoint& known = times_[static_cast<size_t>(about.field)];
        known = std::max(known, time);
      }
    }
  }

  [[nodiscard]] std::optional<TimePoint> of(Field field) const {
    const TimePoint time = times_[static_cast<size_t>(field)];
    if (time == TimePoint()) {
      return std::nullopt;
    }
    return time;
  }

 private:
  std::array<TimePoint, kFields.size()> times_{};
};

// A MIG GPU instance or an AMD partition.
struct GpuInstance {
  unsigned id = 0;
  unsigned entity = 0;  // DCGM's number for it, unique on the host
  std::string profile;
  std::string uuid;
  Readings readings;
  ReadTimes read_times;
  std::optional<unsigned> first_slice;  // where a MIG instance lies in its GPU; NVML tells only a privileged user
};

// A process that has a GPU open.
struct GpuProcess {
  uint32_t pid = 0;                  // in the host's namespace
  std::optional<unsigned> instance;  // the GpuInstance::id that it runs in
  std::optional<double> memory_bytes;
  std::optional<std::array<double, 4>> utilization;  // ratios, in the order of kProcessEngines
};
inline constexpr std::array<std::string_view, 4> kProcessEngines{"sm", "memory", "encoder", "decoder"};

// What changes about a GPU from one reading to the next.
struct GpuData {
  Readings readings;
  std::vector<GpuInstance> instances;
  std::optional<std::vector<GpuProcess>> processes;  // absent if they could not be listed
  Samples samples;
};

// Whether a GPU answers, and if not, why. Every state after `up` counts as down.
enum class GpuState : uint8_t {
  unknown,  // not asked, or not yet
  up,
  lost,            // the driver says that it is gone
  missing,         // the driver no longer lists it
  hung,            // a call about it did not return
  failing,         // every sensor returns an error
  reset_required,  // the driver refuses to read it until it is reset
  crashes_driver,  // asking about it kills the vendor's library
  driver_down,     // the driver as a whole does not answer
};

constexpr bool is_down(GpuState state) { return state > GpuState::up; }

inline constexpr std::array<std::string_view, 9> kGpuStateNames{
    "unknown", "up", "lost", "missing", "hung", "failing", "reset_required", "crashes_driver", "driver_down"};
constexpr std::string_view name_of(GpuState state) { return kGpuStateNames.at(static_cast<size_t>(state)); }

// One GPU in a Frame: what it is, whether it answers, and its latest readings.
struct Gpu : GpuData {
  GpuIdentity identity;
  std::optional<unsigned> index;  // on the host; absent for one that only the kernel log names
  unsigned vendor_index = 0;      // among its vendor's
  GpuState state = GpuState::unknown;
  std::string problem;  // why it is down, for people
  std::vector<Tenant> tenants;
  ReadTimes read_times;
};

}  // namespace gpusleuth
