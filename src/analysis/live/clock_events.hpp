#pragma once

#include <deque>
#include <map>

#include "model/readings/frame.hpp"

namespace gpusleuth {

// dcgm-exporter's DCGM_EXP_CLOCK_EVENTS_COUNT and _TOTAL.
class ClockEventCounter {
 public:
  explicit ClockEventCounter(Duration window) : window_(window) {}

  // Onsets are counted on every frame. The window counts one frame of each collect interval, as upstream's does.
  void observe(const Frame& frame, bool ends_interval);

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
