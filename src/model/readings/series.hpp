#pragma once

// Readings over time, as the analyser takes them from a live node, a recording or another tool's log.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "model/readings/field.hpp"

namespace gpusleuth {

enum class EntityKind : uint8_t { gpu, host, disk, job };
inline constexpr std::array<std::string_view, 4> kEntityKindNames{"gpu", "host", "disk", "job"};
constexpr std::string_view name_of(EntityKind kind) { return kEntityKindNames.at(static_cast<size_t>(kind)); }

// A quantity that the analyser follows and a recording keeps. signals.inc declares them.
enum class Signal : uint8_t {
#define GPU_SIGNAL(field, decimals) field,
#define SIGNAL(enumerator, ...) enumerator,
#include "model/readings/signals.inc"
#undef GPU_SIGNAL
#undef SIGNAL
};

// One row of signals.inc.
struct SignalInfo {
  Signal signal;
  int number;  // identifies it in Kafka frames and saved states
  std::string_view name;
  EntityKind kind;
  std::string_view unit;
  int decimals;  // the finest that any sensor gives, and all that a recording keeps
  std::string_view help;
  std::optional<Field> field{};  // the DCGM field that it is, if any
};

constexpr SignalInfo signal_of(Signal signal, const FieldInfo& about, int decimals) {
  return {signal, about.id, about.name, EntityKind::gpu, about.unit, decimals, about.help, about.field};
}

inline constexpr auto kSignals = std::to_array<SignalInfo>({
#define GPU_SIGNAL(field, decimals) signal_of(Signal::field, info(Field::field), decimals),
#define SIGNAL(enumerator, number, name, kind, unit, decimals, help) \
  {Signal::enumerator, number, name, EntityKind::kind, unit, decimals, help},
#include "model/readings/signals.inc"
#undef GPU_SIGNAL
#undef SIGNAL
});

// The signals that have means come first in Signal, and among those the GPU's. These count both groups.
inline constexpr auto kAveragedSignals = static_cast<size_t>(Signal::gpu_max_temp);
inline constexpr auto kAveragedGpuSignals = static_cast<size_t>(Signal::cpus);

constexpr const SignalInfo& info(Signal signal) { return kSignals[static_cast<size_t>(signal)]; }

// These two look a signal up by its SignalInfo::name and by its SignalInfo::number.
constexpr std::optional<Signal> find_signal(std::string_view name) {
  for (const SignalInfo& known : kSignals) {
    if (known.name == name) {
      return known.signal;
    }
  }
  return std::nullopt;
}

inline std::optional<Signal> signal_numbered(uint32_t number) {
  static constexpr auto kPlaces = [] {
    std::array<uint8_t, std::ranges::max(kSignals, {}, &SignalInfo::number).number + 1> places{};
    for (const SignalInfo& about : kSignals) {
      places.at(static_cast<size_t>(about.number)) = static_cast<uint8_t>(static_cast<size_t>(about.signal) + 1);
    }
    return places;
  }();
  if (number < kPlaces.size() && kPlaces[number] > 0) {
    return static_cast<Signal>(kPlaces[number] - 1);
  }
  return std::nullopt;
}

// A value that was not measured. It is a NaN, so arithmetic with it gives kUnknown, std::fmin() and std::fmax() skip
// it, and every comparison with it is false. A rule such as `heat >= 80` therefore never fires on a missing reading.
inline constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
inline bool is_known(double value) { return !std::isnan(value); }

// For the conditions that must hold for a missing reading too. Both are true if either argument is unknown.
inline bool is_unknown_or_below(double value, double limit) { return !(value >= limit); }
inline bool is_unknown_or_at_least(double value, double limit) { return !(value < limit); }

// A number or kUnknown for each member of an enumeration.
template <class Key, size_t size>
class Numbers {
 public:
  Numbers() { numbers_.fill(kUnknown); }

  double& operator[](Key key) { return numbers_[static_cast<size_t>(key)]; }
  double operator[](Key key) const { return numbers_[static_cast<size_t>(key)]; }
  [[nodiscard]] bool has(Key key) const { return is_known((*this)[key]); }
  // An absent or infinite value is stored as kUnknown.
  void set(Key key, std::optional<double> value) {
    const double number = value.value_or(kUnknown);
    (*this)[key] = std::isfinite(number) ? number : kUnknown;
  }

  [[nodiscard]] const double* begin() const { return numbers_.data(); }
  [[nodiscard]] bool has_any() const { return std::ranges::any_of(numbers_, is_known); }

  // Copies from `other` the numbers that are unknown here.
  void fill_from(const Numbers& other) {
    for (size_t at = 0; at < size; ++at) {
      if (!is_known(numbers_[at])) {
        numbers_[at] = other.numbers_[at];
      }
    }
  }

 private:
  std::array<double, size> numbers_;
};

using Values = Numbers<Signal, kSignals.size()>;

// Returns the signals that a GPU's readings hold. PCIe traffic falls back on the older fields in KiB/s.
inline Values values_of(const Readings& readings) {
  Values values;
  for (const SignalInfo& about : kSignals) {
    if (about.field) {
      values.set(about.signal, readings.get(*about.field));
    }
  }
  for (const auto& [signal, kibibytes] : {std::pair(Signal::pcie_tx_bytes, Field::pcie_tx_throughput),
                                          std::pair(Signal::pcie_rx_bytes, Field::pcie_rx_throughput)}) {
    if (!values.has(signal)) {
      values[signal] = readings.get(kibibytes).value_or(kUnknown) * 1024;
    }
  }
  return values;
}

// The keys of Entity::traits, which describe an entity in text. Recordings store them.
namespace traits {
inline constexpr auto kPci = "pci";
inline constexpr auto kUuid = "uuid";
inline constexpr auto kDriver = "driver_version";
inline constexpr auto kFirmware = "vbios_version";
inline constexpr auto kUser = "user";
inline constexpr auto kNamespace = "namespace";
inline constexpr auto kAccount = "account";     // Slurm's
inline constexpr auto kLabelPrefix = "label_";  // with a label's name after it: that label of the job's pod
inline constexpr auto kFleetJob = "fleet_job";  // its job's name across nodes, where that is not the workload's
inline constexpr auto kServer = "server";       // the kind of inference server that holds a GPU
inline constexpr auto kTrouble = "trouble";     // why a GPU is down
inline constexpr auto kTeam = "team";  // only a job's GPUs of one team are compared; "shared" means several jobs
inline constexpr auto kDiskType = "disk_type";    // "NVMe drive", "SSD", "spinning disk", "virtual disk" or "NFS share"
inline constexpr auto kMounts = "mounts";         // a disk's mount points, separated by ", "
inline constexpr auto kFramework = "framework";   // a job's: "pytorch" or "tensorflow"
inline constexpr auto kDataMount = "data_mount";  // the mount point from which a job reads its files
inline constexpr auto kDataDisk = "data_disk";    // the name of the disk entity behind that mount
inline constexpr auto kDataCap = "data_cap";      // what its cgroup may read from there, in words
inline constexpr auto kCompetitor = "rival";      // another process that reads or writes much, in words
}  // namespace traits

// A thing that has readings. Kind, host and name identify it; the rest may change, which makes a new object.
struct Entity {
  EntityKind kind{};
  std::string host;      // empty where the input names none
  std::string name;      // a GPU's index, "GPU-I 49" for an instance, or "sda"; empty for a host or a job
  std::string model;     // of a GPU
  std::string workload;  // the job that a GPU works for; empty where that is not known
  std::map<std::string, std::string> traits;

  // Returns an empty string for a trait that it lacks.
  [[nodiscard]] std::string trait(const std::string& key) const {
    const auto found = traits.find(key);
    if (found == traits.end()) {
      return "";
    }
    return found->second;
  }
  bool operator==(const Entity&) const = default;
};

// A source hands out the same object for as long as nothing of it changes, so consumers may compare addresses.
using EntityPointer = std::shared_ptr<const Entity>;

// The readings of one entity at one time. Rates and shares cover the span that ends at that time. A point without
// values only describes its entity.
struct Point {
  double time = 0;  // Unix seconds
  EntityPointer entity;
  Values values;
};

// Receives points. The reference is valid only during the call.
using PointSink = std::function<void(const Point&)>;

}  // namespace gpusleuth
