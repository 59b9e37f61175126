#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/readings/frame.hpp"

// What a vendor implements. All of it runs in the helper process, and any of it may block for ever.
namespace gpusleuth {

// A group of fields that are read together, on one schedule. docs/agent.md lists what each holds.
enum class Group : uint8_t {
  core,
  sensors,
  errors,
  profile,
  pcie_traffic,
  processes,
  process_load,  // only adds the utilisation to the processes that `processes` lists
  links,
  limits,
  counters,
  energy,
  health,
};
inline constexpr size_t kGroupCount = static_cast<size_t>(Group::health) + 1;

constexpr std::string_view name_of(Group group) {
  constexpr std::array<std::string_view, kGroupCount> kNames{"core",         "sensors",   "errors",       "profile",
                                                             "pcie_traffic", "processes", "process_load", "links",
                                                             "limits",       "counters",  "energy",       "health"};
  return kNames.at(static_cast<size_t>(group));
}

// Whether the group shows what an Xid or another fault may have left behind.
constexpr bool shows_faults(Group group) {
  return group == Group::errors || group == Group::links || group == Group::health;
}

// Why a GPU gives no readings. The state is `unknown` where the fault is not the GPU's, as when we may not open it.
struct GpuFault {
  GpuState state = GpuState::unknown;
  std::string message;
};

template <class T>
using GpuResult = tl::expected<T, GpuFault>;

// One GPU. One thread at a time uses a device, but different devices are used at once.
class GpuDevice {
 public:
  virtual ~GpuDevice() = default;

  // Is called before the first read(), and again after any fault.
  virtual GpuResult<GpuIdentity> open() = 0;

  // Reads one group. An unsupported field is left out; only a fault of the whole GPU is an error.
  virtual GpuResult<GpuData> read(Group group) = 0;
};

// The GPUs that the driver lists. When it changes, the agent starts a new helper.
struct Inventory {
  unsigned count = 0;
  std::string fingerprint;  // changes when a GPU or a partition comes or goes

  bool operator==(const Inventory&) const = default;
};

// One vendor's driver. It must outlive the devices that it makes.
class GpuBackend {
 public:
  virtual ~GpuBackend() = default;

  // Counts the GPUs. The first call starts the driver. An error's code is one of source_errors, or 0.
  virtual Result<Inventory> inventory() = 0;

  // Makes the device with this index, which is below the inventory's count. It does not open it.
  virtual std::unique_ptr<GpuDevice> device(unsigned index) = 0;

  // Returns the driver's events, such as Xids, since the previous call. It does not wait for new ones.
  virtual std::vector<Event> events() { return {}; }
};

}  // namespace gpusleuth
