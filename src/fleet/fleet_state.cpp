#include "fleet/fleet_state.hpp"

#include "fleet/jobs/job_part.hpp"

namespace gpusleuth::fleet {

void FleetState::renew(NodeState state) {
  // A longer gap between two states means that nobody was watching, so it is not billed.
  constexpr double kLongestStep = 900;
  NodeState& known = nodes[state.name];
  double passed = 0;
  if (const double gap = state.time - known.time; gap > 0 && gap <= kLongestStep) {
    passed = gap;
  }
  if (state.problem.empty()) {
    for (EntitySummary& gpu : state.gpus) {
      add_job_loss(gpu);
    }
    const double billed_seconds = known.problem.empty() ? passed : 0;
    costs.add_present(state.gpus, billed_seconds, state.time, known.gpus);
    heat.add(state.name, state.time - passed, state.time, state.utilization);
  }
  start = std::fmin(start, state.time);
  end = std::fmax(end, state.time);
  state.url = std::move(known.url);
  known = std::move(state);
}

void FleetState::observe(Record record) {
  NodeState& state = record.state;
  if (!record.is_of_job) {
    if (record.is_last) {
      forget(state.name);
    } else {
      renew(std::move(state));
    }
    return;
  }
  if (const auto old = jobs.find(state.name); old != jobs.end()) {
    job_losses.erase(old->second.front().workload);
    jobs.erase(old);
  }
  if (!state.findings.empty()) {
    job_losses[state.findings.front().workload] = record.lost_share;
    jobs[state.name] = std::move(state.findings);
  }
}

void FleetState::add_job_loss(EntitySummary& gpu) const {
  if (job_losses.empty()) {
    return;
  }
  const auto loss = job_losses.find(job_of(gpu.entity));
  if (loss != job_losses.end() && loss->second > gpu.lost_share) {
    gpu.lost_share = loss->second;
    gpu.costliest = FindingId::cause_straggler;
    for (MonthEnd& sums : gpu.month_ends) {
      sums.lost_share = std::max(sums.lost_share, loss->second);
    }
  }
}

void FleetState::forget(const std::string& host) {
  heat.erase(host);
  nodes.erase(host);
}

}  // namespace gpusleuth::fleet
