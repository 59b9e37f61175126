#pragma once

#include <string>

#include "agent/node/node_watch.hpp"
#include "agent/settings.hpp"
#include "analysis/live/clock_events.hpp"
#include "analysis/live/event_counter.hpp"
#include "analysis/live/interval_means.hpp"
#include "outputs/metrics/scrape.hpp"

namespace gpusleuth {

// Judges every frame, and turns some of them into scrapes. It keeps what a scrape needs beyond one frame: the means
// over the collect interval, the counts of events, and the findings. For one thread.
class SnapshotMaker {
 public:
  // `live_state` receives the readings and findings, and must outlive this object.
  SnapshotMaker(const SamplingSettings& settings, LiveState& live_state)
      : events_(settings.xid_window, settings.once),
        clock_events_(settings.clock_events_window),
        watch_(settings, live_state) {}

  void set_groups(const std::vector<WatchGroup>& groups) { watch_.set_groups(groups); }

  // When a frame was made. One from between ticks repeats the last tick's readings, so it does not count in the means.
  enum class FrameTiming : uint8_t { between_ticks, tick, end_of_interval };

  // Adds the frame to the means and counts, and runs the rules if they are due. `state_changed` makes them run at once.
  // Returns whether a scrape is due.
  bool observe(const Frame& frame, FrameTiming timing, bool state_changed);

  // Returns the text of /metrics for a frame that observe() has seen.
  std::string render(Frame frame, const ScrapeSettings& settings);

 private:
  EventCounter events_;
  IntervalMeans means_;
  ClockEventCounter clock_events_;
  NodeWatch watch_;
};

}  // namespace gpusleuth
