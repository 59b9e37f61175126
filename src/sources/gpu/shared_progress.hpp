#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/system/fd.hpp"
#include "sources/gpu/backend.hpp"
#include "sources/gpu/stall.hpp"

namespace gpusleuth {

// A request's target is the driver as a whole, or one GPU. Each target has at most one open request.
inline constexpr unsigned kDriverTarget = 0;
inline constexpr unsigned kMostGpus = 255;
constexpr unsigned target_of(unsigned gpu_index) { return gpu_index + 1; }

// Waking a GPU, or reading its InfoROM or RAS counts under load, can take seconds on a healthy one. A GPU that hangs
// is caught by the core group, which is read first and is not given this long.
inline constexpr Duration kSlowCallTimeout = 5s;
inline constexpr Duration kDriverStartTimeout = 120s;

// Memory that the helper shares with the agent. The helper writes the start of each driver call there, so the agent can
// tell, even after a hang or a crash, which call was in flight.
class SharedProgress {
 public:
  // The latest driver call for one target.
  struct Call {
    std::atomic<TimePoint> call_started;
    std::atomic<bool> may_be_slow;  // kSlowCallTimeout applies to it
    std::atomic<Group> group;
  };

  // The agent creates the file, and both processes map it.
  static Result<Fd> create_file();
  static Result<SharedProgress> map(int file);

  [[nodiscard]] Call& operator[](unsigned target) const { return calls_->at(target); }

  // Describes the unanswered request that was sent to this target, with the deadline of its call in flight.
  [[nodiscard]] OpenRequest open_request(unsigned target, TimePoint sent, Duration hang_timeout) const;

 private:
  using Calls = std::array<Call, kMostGpus + 1>;
  struct Unmap {
    void operator()(Calls* calls) const;
  };

  explicit SharedProgress(Calls* calls) : calls_(calls) {}

  std::unique_ptr<Calls, Unmap> calls_;
};

// Makes note_driver_call() on this thread write to `call`, which must stay mapped.
void report_progress_to(SharedProgress::Call* call);

// A backend calls this before everything that may block. The hang timeout counts from here, so a GPU that is
// merely slow is not taken for dead.
void note_driver_call();

}  // namespace gpusleuth
