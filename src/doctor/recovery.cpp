#include "doctor/recovery.hpp"

#include <algorithm>

#include "model/hardware/xid.hpp"

namespace gpusleuth::doctor {
namespace {

constexpr auto kActions = std::to_array<RecoveryAction>({
    {"no further recovery", Remedy::none},
    {"a GPU reset", Remedy::reset_gpu},
    {"a reboot", Remedy::reboot},
    {"its P2P traffic to be drained", Remedy::restart_job},
    {"a drain and a GPU reset", Remedy::reset_gpu},
    {"its IMEX domain to be recovered", Remedy::inspect},
    {"a reset of its PCIe bus", Remedy::reboot},
    {"a reboot", Remedy::reboot},
    {"a recovery that this release of gpusleuth does not know", Remedy::inspect},
});

// An event that needs no remedy is over when it has not been repeated for this long. A slowdown is over sooner.
constexpr double kQuietSeconds = 3600;
constexpr double kCoolSeconds = 600;

bool has_job_ended(const GpuFacts& gpu, const RepeatedEvent& event) {
  constexpr double kIdleMemoryMib = 1024;
  // A container may hide the processes, but not the memory that they hold.
  if (!gpu.users || (gpu.users->empty() && gpu.get(Field::fb_used) > kIdleMemoryMib)) {
    return false;
  }
  return std::ranges::none_of(*gpu.users, [&](const GpuUser& user) {
    const bool started_later = user.started && event.last.time && user.started > event.last.time;
    return !started_later && (!event.pid || user.pid == event.pid);
  });
}

bool is_memory_xid(const RepeatedEvent& event) {
  constexpr std::array<unsigned, 5> kCodes{48, 63, 95, 171, 172};
  return event.kind == EventKind::xid && std::ranges::count(kCodes, event.code) > 0;
}

bool has_been_reset(const Facts& facts, const GpuFacts& gpu, const RepeatedEvent& event) {
  if (gpu.get(GpuDetail::recovery_action) > 0) {
    return false;
  }
  if (event.last.time && gpu.get(GpuDetail::reset_after) >= event.last.time) {
    return true;
  }
  // The error is on the GPU's record, and gone from the counts that a reset clears.
  if (is_memory_xid(event) && gpu.get(Field::ecc_dbe_aggregate) > 0 && gpu.get(Field::ecc_dbe_volatile) == 0 &&
      gpu.get(Field::remap_pending) == 0) {
    return true;
  }
  // The driver asked for a recovery because of this event, and no longer asks. Variant 0 means that none is needed.
  constexpr double kSameFault = 10;
  return std::ranges::any_of(facts.events, [&](const RepeatedEvent& other) {
    if (other.kind != EventKind::xid || other.code != 154 || other.pci != event.pci) {
      return false;
    }
    if (other.variant == "0") {
      return is_before(event.last, other.last);
    }
    return gpu.get(GpuDetail::recovery_action) == 0 && seconds_between(event.last, other.last) > -kSameFault;
  });
}

bool comes_after(const RepeatedEvent& later, const RepeatedEvent& event) {
  // Uptimes cannot order two boots, but a log's lines do.
  if (event.last.time && later.last.time) {
    return is_before(event.last, later.last);
  }
  return event.last.line < later.last.line;
}

// Older amdgpu messages name no device.
bool may_be_same_gpu(const RepeatedEvent& one, const RepeatedEvent& other) {
  return !one.pci || !other.pci || one.pci == other.pci;
}

}  // namespace

const RecoveryAction& describe_recovery(unsigned number) {
  return kActions.at(std::min<size_t>(number, kActions.size() - 1));
}

bool follows(const Facts& facts, const RepeatedEvent& event, std::string_view recovery) {
  const bool is_of_hive = std::ranges::any_of(
      facts.events, [&](const RepeatedEvent& chip) { return chip.pci == event.pci && chip.detail == "chip_reset"; });
  return std::ranges::any_of(facts.events, [&](const RepeatedEvent& other) {
    return other.kind == EventKind::recovery && other.detail == recovery &&
           (is_of_hive || may_be_same_gpu(event, other)) && comes_after(other, event);
  });
}

const RepeatedEvent* find_queue_reset(const Facts& facts, const RepeatedEvent& hang) {
  const auto find_later = [&](std::string_view detail) {
    return std::ranges::find_if(facts.events, [&](const RepeatedEvent& other) {
      return other.detail == detail && may_be_same_gpu(hang, other) && comes_after(other, hang);
    });
  };
  const auto reset = find_later("queue_reset");
  if (reset == facts.events.end() || find_later("reset") != facts.events.end()) {
    return nullptr;
  }
  return &*reset;
}

bool was_reloaded(const Facts& facts, const RepeatedEvent& event) {
  if (event.kind == EventKind::amd_driver) {
    return follows(facts, event, "amd_loaded");
  }
  return event.kind != EventKind::aer && follows(facts, event, "nvidia_loaded");
}

std::string why_ended(const Facts& facts, const RepeatedEvent& event, Remedy remedy) {
  const GpuFacts* gpu = facts.gpu_at(event.pci);
  const bool answers = gpu != nullptr && gpu->listed && !gpu->trouble;
  const double now = facts.live_at.value_or(0);
  const double age = now - event.last.time.value_or(now);
  if (remedy == Remedy::replace) {
    return "";
  }
  if (event.detail == "driver_mismatch" && facts.listed_gpus() > 0 && facts.driver_problems.empty()) {
    return "this node's own library matches the driver";
  }
  if (event.variant == "init" && answers) {
    return "the GPU has started since";
  }
  if (was_reloaded(facts, event) &&
      (answers || event.kind == EventKind::sxid || (!event.pci && facts.listed_gpus() > 0))) {
    return "the driver was loaded again";
  }
  if (remedy == Remedy::restart_job && answers && has_job_ended(*gpu, event)) {
    return "the job has ended";
  }
  if (answers && remedy != Remedy::reboot && has_been_reset(facts, *gpu, event)) {
    return "the GPU was reset";
  }
  // Had such an Xid been fatal, the driver would ask for a recovery.
  const bool was_not_fatal = event.kind == EventKind::xid && needs_log_line(event.code) && event.variant.empty() &&
                             answers && gpu->get(GpuDetail::recovery_action) == 0;
  const bool is_slowdown = event.detail == "thermal_throttle" || event.detail == "hw_slowdown";
  const bool passes_by_itself = was_not_fatal || remedy == Remedy::none || remedy == Remedy::watch ||
                                event.detail == "correctable" || event.variant == "corrected" ||
                                (event.detail == "driver_error" && answers);
  if ((passes_by_itself && age > kQuietSeconds) || (is_slowdown && age > kCoolSeconds)) {
    return "it has stopped";
  }
  return "";
}

}  // namespace gpusleuth::doctor
