#pragma once

#include <optional>

#include "sources/gpu/gpu_table.hpp"
#include "sources/gpu/plan.hpp"

namespace gpusleuth {

// A second, short-lived helper that finds out whether a GPU that is down has come back. The main helper cannot:
// NVML sees no GPU return without a fresh start, and asking a hung one could stop the healthy ones.
class RecoveryCheck {
 public:
  enum class Outcome : uint8_t { pending, no_change, recovered, inventory_changed };

  // Asks the helper to count the GPUs and then to read the one in `slot`. Without a slot it only counts them.
  RecoveryCheck(HelperLink link, const GpuPlan& plan, const GpuTable& table, unsigned known_count,
                std::optional<unsigned> slot);

  // Handles the helper's reply, if there is one. It never blocks. After any outcome but `pending` the check is over.
  Outcome step(TimePoint now);

  // When step() must be called even if the socket stays silent.
  [[nodiscard]] TimePoint next_step() const;
  [[nodiscard]] int socket() const { return link_.socket.get(); }
  [[nodiscard]] std::optional<unsigned> slot() const { return slot_; }
  ChildProcess& process() { return link_.process; }

 private:
  HelperLink link_;
  Duration hang_timeout_;
  unsigned known_count_;
  std::optional<unsigned> slot_;
  bool needs_vital_signs_;
  Request reading_;
  unsigned target_ = kDriverTarget;
  TimePoint sent_ = Clock::now();
};

}  // namespace gpusleuth
