#pragma once

#include "analysis/cost/bill.hpp"
#include "fleet/node_state.hpp"

namespace gpusleuth::fleet {

// A fleet's bill, in which a job has its name across nodes. Each call books GPUs of one node.
class CostBook {
 public:
  explicit CostBook(Prices prices = {});

  // For a span that is over: all the time that the analyser has summed up.
  void add_periods(std::span<const EntitySummary> gpus) { bill_.add(gpus); }

  // For a node that is watched: its GPUs have been as they are now for that long, up to `time`. Where a GPU's job is
  // younger than that, the rest goes to the job that it had in `before`.
  void add_present(std::span<const EntitySummary> gpus, double seconds, double time,
                   std::span<const EntitySummary> before = {});

  // Seconds of a whole GPU that the job had held by `time`, when the watch began. They are no part of the forecast.
  void add_earlier(EntitySummary gpu, double seconds, double time);

  // Their cost stays, in the row of the others.
  void forget_jobs_before(double time) { bill_.merge_jobs_before(time); }

  // Where a watch has been too brief for a mean, the nodes' present state stands for it in the forecast.
  [[nodiscard]] Cost sum_up(const std::map<std::string, NodeState>& nodes) const;

 private:
  Prices prices_;
  Bill bill_;
  bool is_watch_ = false;
};

}  // namespace gpusleuth::fleet
