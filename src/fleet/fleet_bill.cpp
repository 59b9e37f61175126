#include "fleet/fleet_bill.hpp"

#include "fleet/jobs/job_part.hpp"
#include "model/hardware/mig.hpp"

namespace gpusleuth::fleet {
namespace {

// Makes a billing period that ends at `time`, in which the GPU was all along as it is now. A GPU that is split into MIG
// instances is neither held nor free, since its instances are billed instead.
EntitySummary period_of(EntitySummary period, bool is_split, double seconds, double time) {
  period.seconds = seconds;
  period.covered_from = time - seconds;
  period.covered_to = time;
  period.held_seconds = period.free_seconds = 0;
  if (period.entity.traits.contains(traits::kTrouble)) {
    period.held_seconds = seconds;
    period.lost_share = 1;
  } else if (!is_split && period.is_held) {
    period.held_seconds = seconds;
  } else if (!is_split) {
    period.free_seconds = seconds;
  }
  period.month = month_of_reading(time);
  if (const double before = start_of(period.month) - (time - seconds); before > 0) {
    const double part = before / seconds;
    period.month_ends = {
        {period.month - 1, before, period.held_seconds * part, period.free_seconds * part, period.lost_share}};
  }
  return period;
}

}  // namespace

FleetBill::FleetBill(Prices prices) : prices_(std::move(prices)), bill_(prices_, job_of) {}

void FleetBill::add_present(std::span<const EntitySummary> gpus, double seconds, double time,
                            std::span<const EntitySummary> before) {
  is_watch_ = true;
  std::vector<EntitySummary> periods;
  periods.reserve(gpus.size());
  for (const EntitySummary& gpu : gpus) {
    const bool is_split = std::ranges::any_of(gpus, [&](const EntitySummary& other) {
      return is_mig_instance(other.entity) && mig_parent_of(other.entity) == gpu.entity.name;
    });
    double own_seconds = seconds;
    if (gpu.seconds > 0 && gpu.seconds < seconds) {
      const auto earlier =
          std::ranges::find_if(before, [&](const EntitySummary& one) { return one.entity.name == gpu.entity.name; });
      if (earlier != before.end() && earlier->entity.workload != gpu.entity.workload) {
        own_seconds = gpu.seconds;
        periods.push_back(period_of(*earlier, is_split, seconds - own_seconds, time - own_seconds));
      }
    }
    periods.push_back(period_of(gpu, is_split, own_seconds, time));
  }
  bill_.add(periods);
}

void FleetBill::add_earlier(EntitySummary gpu, double seconds, double time) {
  gpu.covered_to = time;
  bill_.add_earlier(gpu, seconds);
}

Cost FleetBill::sum_up(const std::map<std::string, NodeState>& nodes) const {
  constexpr double kShortestWatch = 55;
  const double covered = bill_.covered_seconds();
  const bool is_too_brief = is_watch_ && covered < kShortestWatch;
  if (!is_too_brief) {
    return bill_.sum_up();
  }
  FleetBill present(prices_);
  for (const auto& [name, node] : nodes) {
    if (node.problem.empty()) {
      present.add_present(node.gpus, kShortestWatch, 0);
    }
  }
  Cost cost = bill_.sum_up(present.bill_);
  cost.covered_seconds = covered;
  return cost;
}

}  // namespace gpusleuth::fleet
