#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "agent/settings.hpp"
#include "sources/source.hpp"

namespace gpusleuth {

// Owns all the sources of a live node, makes frames from them, and keeps them within the CPU budget. On each tick, call
// start_tick(), read() and frame(), always from the same thread.
class Sampler {
 public:
  // `on_state_change` is called from other threads when a GPU or its driver changes state, so that the caller can make
  // a frame without waiting for the next tick.
  Sampler(const SamplingSettings& settings, const std::function<void()>& on_state_change);

  // Reads the sources that are due at `tick`. One that has not finished by the deadline shows in a later frame.
  void read(TimePoint tick, TimePoint deadline);

  // Makes a frame of the latest readings. Each event appears in one frame only.
  Frame frame(TimePoint tick);

  // Plans the sources' periods anew, and returns whether the CPU budget allows a frame at this tick. The calling
  // thread's CPU time since the last such tick counts as the cost of a frame.
  bool start_tick(TimePoint tick);

  // Adds the series about the agent itself: its version, and the period and cost of each source.
  void describe_self(Frame& frame);

  // Passes Source::set_released() on to every source.
  void set_released(bool released);

 private:
  void apply_cpu_budget();

  double budget_;
  Samples identity_;
  std::vector<std::unique_ptr<Source>> sources_;
  ReadSchedule own_schedule_;
  ReadTimer own_timer_;
  CpuStopwatch own_cpu_;
  std::vector<ReadSchedule*> schedules_;
  bool released_ = false;
  double clock_origin_ = clock_origin();
  double highest_cpu_seconds_ = 0;
};

}  // namespace gpusleuth
