#pragma once

#include <span>
#include <vector>

#include "base/clock.hpp"
#include "model/readings/frame.hpp"
#include "sources/read_schedule.hpp"

namespace gpusleuth {

// Something that readings come from. On each tick the sampling thread calls begin() on all sources, then wait() on all,
// then contribute() on all. No other thread calls a source, and no call may block beyond its deadline, whatever the
// hardware does.
//
// Most new sources need not implement this: a function that reads files becomes one through PolledSources.
class Source {
 public:
  virtual ~Source() = default;

  // Starts reading whatever is due at `tick`, without waiting for it.
  virtual void begin(TimePoint tick) = 0;

  // Returns when the reads that begin() started have finished, or at the deadline.
  virtual void wait(TimePoint deadline) = 0;

  // Adds the latest readings, the events since the last call and the source's own status. It is also called between
  // ticks.
  virtual void contribute(Frame& frame) = 0;

  // Receives the new events of all sources, so that it can read early what they may have changed.
  virtual void note_events(std::span<const Event> /*events*/) {}

  // The schedules that the CPU budget may slow. They live as long as the source.
  virtual std::vector<ReadSchedule*> schedules() { return {}; }

  // While released, a source must close the GPUs, so that they can be reset.
  virtual void set_released(bool /*released*/) {}

  // Whether it still has a GPU open. That may last a while after set_released(true).
  [[nodiscard]] virtual bool holds_devices() { return false; }

  // The CPU time of its child processes that have not been reaped.
  [[nodiscard]] virtual double child_cpu_seconds() { return 0; }
};

}  // namespace gpusleuth
