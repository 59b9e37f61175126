#include "analysis/cost/period_summary.hpp"

#include "analysis/cost/bill.hpp"

namespace gpusleuth::analysis {
namespace {

// Returns the finding that explains the time in which the GPU was dead.
FindingId death_of(const GpuTrack& track) {
  if (track.frozen.episodes.count > 0) {
    return FindingId::gpu_frozen;
  }
  const std::string trouble = track.entity->trait(traits::kTrouble);
  if (trouble.empty() || trouble == "lost") {
    return FindingId::gpu_fell_off_bus;
  }
  return FindingId::gpu_driver_error;
}

}  // namespace

EntitySummary sum_up(const JobPeriod& period) {
  const TimeBreakdown& breakdown = period.breakdown;
  const GpuTrack& track = *period.track;
  EntitySummary summary{*track.entity, track.windows.whole_seconds, track.windows.whole.get().to_values(),
                        !breakdown.tallies.empty()};
  summary.held_seconds = breakdown.judged_seconds() + breakdown.startup_seconds + breakdown.dead_seconds;
  summary.free_seconds = breakdown.unused_seconds;
  if (summary.held_seconds > 0) {
    summary.joules = track.joules;
  }
  summary.covered_from = track.windows.clock().covered_from();
  summary.covered_to = track.windows.clock().covered_to();
  // A GPU that is down is paid for after its readings end.
  if (const double unread = summary.held_seconds + summary.free_seconds - summary.seconds;
      track.is_down && unread > 0) {
    summary.seconds += unread;
    summary.covered_to += unread;
  }
  summary.month_ends = track.month_ends;
  summary.month = track.month;
  summary.is_current = period.is_current;
  summary.is_held = period.is_current &&
                    (!track.entity->workload.empty() || (summary.held_seconds > 0 && !is_unheld(track.windows.last)));
  double lost = breakdown.dead_seconds;
  std::map<FindingId, double> losses{{death_of(track), lost}};
  CompactValueMeans busy;
  for (const auto& [path, tally] : breakdown.tallies) {
    lost += tally.lost_seconds;
    losses[path.leaf->cause.value_or(FindingId::cause_busy)] += tally.lost_seconds;
    if (tally.measures.get()[Measure::util] >= kBusyUtil) {
      busy.add(tally.values);
      summary.busy_seconds += tally.seconds;
    }
  }
  summary.busy_means = busy.get();
  if (lost > 0) {
    summary.lost_share = lost / summary.held_seconds;
    summary.costliest = std::ranges::max_element(losses, {}, [](const auto& entry) { return entry.second; })->first;
  }
  return summary;
}

std::optional<Cost> cost_of(std::span<const EntitySummary> entities, const Prices& prices) {
  Bill bill(prices);
  for (auto first = entities.begin(); first != entities.end();) {
    const auto end = std::find_if(first, entities.end(),
                                  [&](const EntitySummary& other) { return other.entity.host != first->entity.host; });
    bill.add({first, end});
    first = end;
  }
  Cost cost = bill.sum_up();
  for (const EntitySummary& summary : entities) {
    add_known(cost.kilowatt_hours, summary.joules / 3.6e6);
  }
  if (cost.gpu_hours > 0) {
    return cost;
  }
  return std::nullopt;
}

}  // namespace gpusleuth::analysis
