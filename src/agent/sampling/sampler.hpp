#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "agent/settings.hpp"
#include "sources/source.hpp"

namespace gpusleuth {

// Makes frames from all the sources, and keeps them within the CPU budget. For one thread.
class Sampler {
 public:
  // `on_news` is called from other threads, when a frame would differ in a way that should not wait for a tick.
  Sampler(const SamplingSettings& settings, const std::function<void()>& on_news);

  // Reads what is due. A source that is not done by the deadline shows in a later frame.
  void read(TimePoint tick, TimePoint deadline);

  // From the latest readings.
  Frame frame(TimePoint tick);

  // Whether this tick should make a frame at all. The thread's CPU time since the last one counts as its cost.
  bool claim(TimePoint tick);

  // Adds the agent's own rates and costs.
  void describe_self(Frame& frame);

  void set_released(bool released);

 private:
  void govern();

  double budget_;
  Samples identity_;
  std::vector<std::unique_ptr<Source>> sources_;
  SamplingPace own_pace_;
  Cadence own_cadence_;
  CpuStopwatch own_cpu_;
  std::vector<SamplingPace*> paces_;
  bool released_ = false;
  double clock_origin_ = clock_origin();
  double highest_cpu_seconds_ = 0;
};

}  // namespace gpusleuth
