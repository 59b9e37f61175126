#include "fleet/observations.hpp"

namespace gpusleuth::fleet {

void Observations::renew(NodeState state) {
  // Beyond this nobody was looking.
  constexpr double kLongestStep = 900;
  NodeState& known = nodes[state.name];
  const double passed = state.time - known.time <= kLongestStep ? std::fmax(state.time - known.time, 0) : 0;
  if (state.problem.empty()) {
    for (const EntitySummary& gpu : state.gpus) {
      costs.add(gpu, gpu.is_held && known.problem.empty() ? passed : 0, state.time);
    }
    heat.add(state.name, state.time - passed, state.time, state.utilization);
  }
  start = std::fmin(start, state.time);
  end = std::fmax(end, state.time);
  known = std::move(state);
}

void Observations::take(Record record) {
  NodeState& state = record.state;
  if (!record.is_of_job) {
    record.is_last ? forget(state.name) : renew(std::move(state));
  } else if (state.findings.empty()) {
    jobs.erase(state.name);
  } else {
    jobs[state.name] = std::move(state.findings);
  }
}

void Observations::forget(const std::string& host) {
  facts.erase(host);
  agents_findings.erase(host);
  heat.erase(host);
  nodes.erase(host);
}

}  // namespace gpusleuth::fleet
