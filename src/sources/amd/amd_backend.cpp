#include "sources/amd/amd_backend.hpp"

#include <algorithm>
#include <numeric>

#include "sources/amd/amd_counters.hpp"
#include "sources/amd/amd_readings.hpp"

namespace gpusleuth {
namespace {

constexpr unsigned kMostPartitions = 8;

// How many partitions a mode makes. CPX makes one of each compute die.
size_t partition_count(std::string_view mode, size_t dies) {
  constexpr auto kModes = std::to_array<std::pair<std::string_view, size_t>>({{"DPX", 2}, {"TPX", 3}, {"QPX", 4}});
  const auto* found = std::ranges::find(kModes, mode, [](const auto& pair) { return pair.first; });
  if (found != kModes.end()) {
    return found->second;
  }
  if (mode == "CPX") {
    return dies;
  }
  return 1;
}

std::vector<double> known_values(std::span<const std::optional<double>> values) {
  std::vector<double> known;
  for (const auto& value : values) {
    if (value && *value <= 100) {
      known.push_back(*value);
    }
  }
  return known;
}

// The mean over the compute dies that belong to the partition.
std::optional<double> partition_utilization(const GpuMetrics& table, std::string_view mode, unsigned id) {
  const std::span all(table.all(GpuMetrics::Item::die_busy));
  std::vector<double> dies;
  if (table.lists_dies_flat()) {
    const std::vector<double> whole = known_values(all);
    const size_t each = whole.size() / std::max<size_t>(partition_count(mode, whole.size()), 1);
    if ((id + 1) * each <= whole.size() && !mode.empty()) {
      const auto own = std::span(whole).subspan(id * each, each);
      dies.assign(own.begin(), own.end());
    }
  } else if ((id + 1) * GpuMetrics::kDiesPerPartition <= all.size()) {
    dies = known_values(all.subspan(id * GpuMetrics::kDiesPerPartition, GpuMetrics::kDiesPerPartition));
  }
  if (dies.empty()) {
    return std::nullopt;
  }
  return std::accumulate(dies.begin(), dies.end(), 0.0) / static_cast<double>(dies.size());
}

class AmdDevice final : public GpuDevice {
 public:
  AmdDevice(Folder root, AmdCard card, unsigned index)
      : root_(std::move(root)), card_(std::move(card)), index_(index) {}

  GpuResult<GpuIdentity> open() override {
    if (gone()) {
      return lost();
    }
    const std::vector<std::string> names = (card_.device / "hwmon").list();
    hwmon_.clear();
    if (!names.empty()) {
      hwmon_ = names.front();
    }
    AmdFiles files(card_.device, hwmon_);
    compute_mode_ = files.text("current_compute_partition");
    const std::string memory_mode = files.text("current_memory_partition");
    if (compute_mode_.empty()) {
      profile_ = "partition";
    } else if (memory_mode.empty()) {
      profile_ = lower_case(compute_mode_);
    } else {
      profile_ = lower_case(compute_mode_ + "_" + memory_mode);
    }
    return read_amd_identity(root_, card_, files);
  }

  GpuResult<GpuData> read(Group group) override {
    AmdFiles files(card_.device, hwmon_);
    GpuData data;
    // Asking a sleeping GPU's firmware would either fail or keep it awake.
    const bool asleep = card_.device.text("power/runtime_status").starts_with("suspend");
    if (group == Group::core) {
      if (gone()) {
        return lost();
      }
      if (!asleep) {
        if (const auto fault = read_sensors(files, data)) {
          return tl::unexpected(*fault);
        }
      }
      read_amd_memory(files, data.readings);
    } else if (group == Group::processes) {
      data.processes = read_amd_processes(root_, card_, partitioned());
    } else if (group == Group::errors && !asleep) {
      read_amd_errors(files, ras_blocks_, data);
    } else if (group == Group::limits && !asleep) {
      read_amd_limits(files, data.readings);
    }
    return data;
  }

 private:
  [[nodiscard]] bool gone() const { return had_folder_ && !card_.device.exists("uevent"); }

  static tl::unexpected<GpuFault> lost() {
    return tl::unexpected(GpuFault{GpuState::lost, "its files have disappeared from sysfs"});
  }

  [[nodiscard]] bool partitioned() const {
    return card_.partitions.size() > 1 || partition_count(compute_mode_, 2) > 1;
  }

  std::optional<GpuFault> read_sensors(AmdFiles& files, GpuData& data) {
    const GpuMetrics table = GpuMetrics::parse(files.bytes("gpu_metrics").value_or("")).value_or(GpuMetrics());
    read_amd_sensors(table, files, data);
    // A GPU that has no sensors, as some virtual functions, returns EINVAL from the start.
    const auto& error = files.last_error();
    if (!files.answered() && error && (has_answered_ || error->code != EINVAL)) {
      return GpuFault{GpuState::failing, error->message};
    }
    if (!files.answered() && has_answered_) {
      return GpuFault{GpuState::failing, "its sensors have disappeared from sysfs"};
    }
    has_answered_ = has_answered_ || files.answered();
    counters_.update(table, Clock::now(), data.readings);
    read_amd_pcie_link(table, files, data.readings);
    for (const AmdPartition& partition : card_.partitions) {
      if (partitioned()) {
        GpuInstance instance{partition.id, (index_ * kMostPartitions) + partition.id, profile_};
        instance.readings.set(Field::gpu_util, partition_utilization(table, compute_mode_, partition.id));
        data.instances.push_back(std::move(instance));
      }
    }
    return std::nullopt;
  }

  Folder root_;
  AmdCard card_;
  unsigned index_;
  bool had_folder_ = card_.device.exists("uevent");  // a container may show KFD's view alone
  bool has_answered_ = false;
  std::string hwmon_;
  std::string compute_mode_;
  std::string profile_;
  AmdCounters counters_;
  std::set<std::string> ras_blocks_;
};

class AmdBackend final : public GpuBackend {
 public:
  explicit AmdBackend(Folder root) : root_(std::move(root)) {}

  Result<Inventory> inventory() override {
    std::string fingerprint = amd_fingerprint(root_);
    if (!std::exchange(listed_, true)) {
      cards_ = find_amd_cards(root_);
    }
    if (cards_.empty()) {
      return fail(Error{"no device uses the amdgpu driver", source_errors::kAbsent});
    }
    return Inventory{static_cast<unsigned>(cards_.size()), std::move(fingerprint)};
  }

  std::unique_ptr<GpuDevice> device(unsigned index) override {
    return std::make_unique<AmdDevice>(root_, cards_.at(index), index);
  }

 private:
  Folder root_;
  bool listed_ = false;
  std::vector<AmdCard> cards_;
};

}  // namespace

// Each RAS count is a round trip to the firmware, which jobs wait behind.
std::vector<GroupPlan> amd_groups() {
  return {{Group::core, kEveryTick}, {Group::processes, {1s}}, {Group::errors, {5s}}, {Group::limits, {5s}}};
}

std::unique_ptr<GpuBackend> make_amd_backend(Folder root) { return std::make_unique<AmdBackend>(std::move(root)); }

}  // namespace gpusleuth
