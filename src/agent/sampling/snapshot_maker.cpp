#include "agent/sampling/snapshot_maker.hpp"

#include <algorithm>

#include "analysis/live/health_watches.hpp"

namespace gpusleuth {

bool SnapshotMaker::observe(const Frame& frame, FrameTiming timing, bool state_changed) {
  const bool is_tick = timing != FrameTiming::between_ticks;
  const bool ends_interval = timing == FrameTiming::end_of_interval;
  if (is_tick) {
    means_.observe(frame);
  }
  if (ends_interval) {
    means_.close_interval();
  }
  clock_events_.observe(frame, ends_interval);
  const NodeWatch::GroupChanges groups = watch_.observe(frame);
  const bool has_new_events = events_.observe(frame);

  const bool is_urgent = state_changed || has_new_events || groups.findings_changed;
  if (is_urgent || is_tick) {
    watch_.judge(frame, is_urgent);
  }
  return is_urgent || groups.fields_renewed || ends_interval;
}

std::string SnapshotMaker::render(Frame frame, const ScrapeSettings& settings) {
  watch_.annotate(frame);
  means_.apply(frame);
  if (std::ranges::any_of(settings.counters,
                          [](const Counter& c) { return std::holds_alternative<Metric>(c.source); })) {
    clock_events_.annotate(frame);
    add_health_watches(frame, watch_.report());
  }
  events_.annotate(frame);
  return render_scrape(frame, settings);
}

}  // namespace gpusleuth
