#pragma once

#include "analysis/tracks/gpu_track.hpp"

namespace gpusleuth::analysis {

// A span in which a job showed no sign of work: no step, no work on a GPU, no reads or writes, and no change in its
// memory. A checkpoint, an evaluation or a compilation shows one of these. A busy thread is no such sign, since a
// thread spins while it waits for a GPU or a peer.
struct Inactivity {
  double seconds = 0;
  double cpu_seconds = 0;   // that its processes used
  double spin_seconds = 0;  // in which a GPU ran a kernel that did nothing

  [[nodiscard]] bool is_asleep() const { return cpu_seconds < 0.05 * seconds; }
  [[nodiscard]] bool gpus_spin() const { return spin_seconds > seconds / 2; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(seconds, cpu_seconds, spin_seconds);
  }
};

// What a job's GPUs did in a window. One that gave no readings may have worked.
enum class GpuWorkState : uint8_t { none, spin, may_work };

// Follows the job that `run` records: its start and end, and whether it still works.
class JobLife {
 public:
  // Call it with each of the job's own points.
  void observe(const Point& point);

  // Call it with each window of the host. Returns whether the job showed a sign of work in that window.
  bool add_window(const WindowConditions& conditions, double seconds, GpuWorkState gpus);

  // Both are false while the job runs.
  [[nodiscard]] bool has_failed() const { return exit_status > 0; }
  [[nodiscard]] bool has_succeeded() const { return exit_status == 0; }

  // Returns the inactivity that lasts up to now. For a job that failed, it is the one before its shutdown.
  [[nodiscard]] const Inactivity& inactivity() const { return has_failed() ? longest_ : now_; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(first_time, last_time, exit_status, now_, longest_, seconds_since_longest_, memory_mib_);
  }

  double first_time = kUnknown;  // Unix seconds
  double last_time = kUnknown;
  double exit_status = kUnknown;  // as a shell gives it; of several tasks on one host, the first that is bad

 private:
  Inactivity now_;
  Inactivity longest_;  // since the last step, unless the job has long been at work again
  double seconds_since_longest_ = 0;
  double memory_mib_ = kUnknown;  // at its last sign of work
};

}  // namespace gpusleuth::analysis
