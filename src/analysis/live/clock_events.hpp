#pragma once

#include <deque>
#include <map>

#include "model/readings/frame.hpp"

namespace gpusleuth {

// Counts the reasons that hold the GPUs' clocks down, for dcgm-exporter's DCGM_EXP_CLOCK_EVENTS_COUNT and _TOTAL.
class ClockEventCounter {
 public:
  explicit ClockEventCounter(Duration window) : window_(window) {}

  // Call it for every frame. The total counts each time that an event begins. The count in the window takes only the
  // frames that end a collect interval, as dcgm-exporter's does.
  void observe(const Frame& frame, bool ends_interval);

  // Adds both series to the frame's GPUs.
  void annotate(Frame& frame) const;

 private:
  using Counts = std::array<double, kClockEventNames.size()>;

  struct History {
    std::optional<unsigned> last_mask;
    Counts onsets{};
    Counts in_window{};
    std::deque<std::pair<TimePoint, unsigned>> masks;
  };

  Duration window_;
  std::map<std::optional<PciAddress>, History> gpus_;
};

}  // namespace gpusleuth
