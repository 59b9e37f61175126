#pragma once

#include "analysis/cost/bill.hpp"
#include "fleet/node_state.hpp"

namespace gpusleuth::fleet {

// The GPU bill of a whole fleet, in which a job has one name across all its nodes. Each call adds the GPUs of one node.
// Times are Unix seconds. It is not thread-safe.
class FleetBill {
 public:
  explicit FleetBill(Prices prices = {});

  // Bills a span that is over, with all the time that the Diagnoser has summed up for each GPU.
  void add_periods(std::span<const EntitySummary> gpus) { bill_.add(gpus); }

  // Bills a node that is watched live, as if its GPUs had been in their present state for the `seconds` up to `time`.
  // If a GPU's job is younger than that, the rest goes to the job that the GPU had in `before`.
  void add_present(std::span<const EntitySummary> gpus, double seconds, double time,
                   std::span<const EntitySummary> before = {});

  // Bills GPU-seconds that the GPU's job had used before we began to watch at `time`. The forecast leaves them out.
  void add_earlier(EntitySummary gpu, double seconds, double time);

  // Merges the jobs that ended before `time` into the row "(others)". The total stays the same.
  void forget_jobs_before(double time) { bill_.merge_jobs_before(time); }

  // Returns the totals and the monthly forecast. If the fleet has been watched too briefly for a mean, the forecast
  // rests on the present state of `nodes`.
  [[nodiscard]] Cost sum_up(const std::map<std::string, NodeState>& nodes) const;

 private:
  Prices prices_;
  Bill bill_;
  bool is_watch_ = false;
};

}  // namespace gpusleuth::fleet
