#pragma once

#include <span>
#include <vector>

#include "base/clock.hpp"
#include "model/readings/frame.hpp"
#include "sources/pace.hpp"

namespace gpusleuth {

// Something that readings come from. One thread calls all of this, and no call blocks beyond its deadline,
// whatever the hardware does.
class Source {
 public:
  virtual ~Source() = default;

  // Starts reading whatever is due.
  virtual void begin(TimePoint tick) = 0;

  // Returns when that is done, or at the deadline.
  virtual void wait(TimePoint deadline) = 0;

  // Adds the latest readings, new events and the source's own status.
  virtual void contribute(Frame& frame) = 0;

  // Tells it the new events of all sources, so that it can read early what they put in doubt.
  virtual void note_events(std::span<const Event> /*events*/) {}

  // These live as long as the source.
  virtual std::vector<SamplingPace*> paces() { return {}; }

  virtual void set_released(bool /*released*/) {}
  [[nodiscard]] virtual bool holds_devices() { return false; }

  // Of its child processes that have not been reaped.
  [[nodiscard]] virtual double child_cpu_seconds() { return 0; }
};

}  // namespace gpusleuth
