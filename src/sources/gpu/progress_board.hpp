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

// A lane is one line of requests to the helper: one for the driver as a whole, then one for each GPU.
inline constexpr unsigned kDriverLane = 0;
inline constexpr unsigned kMostGpus = 255;
constexpr unsigned lane_of(unsigned gpu_index) { return gpu_index + 1; }

// Waking a GPU, or reading its InfoROM or RAS counts under load, can take seconds on a healthy one. A GPU that hangs
// is caught by the core group, which is read first and is not given this long.
inline constexpr Duration kSlowCallTimeout = 5s;
inline constexpr Duration kDriverStartTimeout = 120s;

// Memory that the helper shares with the agent. It tells, even after a hang or a crash, which call was in flight.
class ProgressBoard {
 public:
  struct Lane {
    std::atomic<TimePoint> call_started;
    std::atomic<bool> slow_by_nature;
    std::atomic<Group> group;
  };

  static Result<Fd> create_file();
  static Result<ProgressBoard> map(int file);

  [[nodiscard]] Lane& operator[](unsigned lane) const { return lanes_->at(lane); }

  // How the request that was sent on this lane stands.
  [[nodiscard]] OpenRequest open_request(unsigned lane, TimePoint sent, Duration hang_timeout) const;

 private:
  using Lanes = std::array<Lane, kMostGpus + 1>;
  struct Unmap {
    void operator()(Lanes* lanes) const;
  };

  explicit ProgressBoard(Lanes* lanes) : lanes_(lanes) {}

  std::unique_ptr<Lanes, Unmap> lanes_;
};

// Makes note_driver_call() on this thread write to the lane.
void report_progress_to(ProgressBoard::Lane* lane);

// A backend calls this before everything that may block. The hang timeout counts from here, so a GPU that is
// merely slow is not taken for dead.
void note_driver_call();

}  // namespace gpusleuth
