#include "agent/sampling/snapshot_maker.hpp"

#include <algorithm>

#include "analysis/live/health_watches.hpp"

namespace gpusleuth {

bool SnapshotMaker::observe(const Frame& frame, Occasion occasion, bool news) {
  if (occasion != Occasion::between_ticks) {
    means_.observe(frame);
  }
  if (occasion == Occasion::end_of_interval) {
    means_.close_interval();
  }
  clock_events_.observe(frame, occasion == Occasion::end_of_interval);
  const NodeWatch::News of_groups = watch_.observe(frame);
  news = ledger_.observe(frame) || of_groups.of_findings || news;
  if (news || occasion != Occasion::between_ticks) {
    watch_.judge(frame, news);
  }
  return news || of_groups.of_fields || occasion == Occasion::end_of_interval;
}

std::string SnapshotMaker::render(Frame frame, const ScrapeSettings& settings) {
  watch_.annotate(frame);
  means_.apply(frame);
  if (std::ranges::any_of(settings.counters,
                          [](const Counter& c) { return std::holds_alternative<Metric>(c.source); })) {
    clock_events_.annotate(frame);
    add_health_watches(frame, watch_.report());
  }
  ledger_.annotate(frame);
  return render_scrape(frame, settings);
}

}  // namespace gpusleuth
