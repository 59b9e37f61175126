#pragma once

#include "model/fleet_report.hpp"

namespace gpusleuth::fleet {

// For a fleet that is watched, as in the agent.
inline constexpr double kHorizonSeconds = 600;

// What is known of a node at one moment.
struct NodeState {
  std::string name;
  double time = kUnknown;
  Origin::Kind origin = Origin::Kind::live;
  std::string problem;  // why it is unreachable
  std::vector<Finding> findings;
  std::vector<EntitySummary> gpus;
  double utilization = kUnknown;  // of late
  bool has_left = false;          // its readings end before the span does, and nothing says that they should go on
};

// Its findings name their jobs as the fleet knows them.
NodeState state_of(const std::string& name, Analysis analysis);

// The first windows would decide alone, so a node that is watched has no findings before this.
bool is_too_short(const Analysis& analysis);

// Those of `more` whose keys are new.
void add_findings(std::vector<Finding>& findings, std::vector<Finding> more);

double mean_utilization(std::span<const Pace> paces);

}  // namespace gpusleuth::fleet
