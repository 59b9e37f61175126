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

// Fields that are read together and paced together.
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

// The state is `unknown` where the fault is not the GPU's, as when we may not open it.
struct GpuFault {
  GpuState state = GpuState::unknown;
  std::string message;
};

template <class T>
using GpuResult = tl::expected<T, GpuFault>;

// One thread at a time uses a device, but different devices are used at once.
class GpuDevice {
 public:
  virtual ~GpuDevice() = default;

  // Called first, and again after any fault.
  virtual GpuResult<GpuIdentity> open() = 0;

  // An unsupported field is left out; only a fault of the whole GPU is an error.
  virtual GpuResult<GpuData> read(Group group) = 0;
};

struct Inventory {
  unsigned count = 0;
  std::string fingerprint;  // changes when the driver must be asked afresh

  bool operator==(const Inventory&) const = default;
};

class GpuBackend {
 public:
  virtual ~GpuBackend() = default;

  // The first call starts the driver. An error's code is one of source_errors, or 0.
  virtual Result<Inventory> inventory() = 0;

  virtual std::unique_ptr<GpuDevice> device(unsigned index) = 0;

  // Those since the previous call. Does not wait.
  virtual std::vector<Event> events() { return {}; }
};

}  // namespace gpusleuth
