#pragma once

#include <string>

#include "agent/node/node_watch.hpp"
#include "agent/settings.hpp"
#include "analysis/live/clock_events.hpp"
#include "analysis/live/event_ledger.hpp"
#include "analysis/live/interval_means.hpp"
#include "outputs/metrics/scrape.hpp"

namespace gpusleuth {

// Follows every frame, and turns some of them into scrapes.
class SnapshotMaker {
 public:
  SnapshotMaker(const SamplingSettings& settings, NodeBoard& board)
      : ledger_(settings.xid_window, settings.once),
        clock_events_(settings.clock_events_window),
        watch_(settings, board) {}

  void set_groups(const std::vector<WatchGroup>& groups) { watch_.set_groups(groups); }

  enum class Occasion : uint8_t { between_ticks, tick, end_of_interval };

  // `news` says that something has changed which the findings must show at once. Returns whether a scrape is due.
  bool observe(const Frame& frame, Occasion occasion, bool news);

  std::string render(Frame frame, const ScrapeSettings& settings);

 private:
  EventLedger ledger_;
  IntervalMeans means_;
  ClockEventCounter clock_events_;
  NodeWatch watch_;
};

}  // namespace gpusleuth
