#pragma once

#include "model/reports/fleet_report.hpp"

namespace gpusleuth::fleet {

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
  bool is_partly_read = false;    // a part of its input was dropped, so it cannot be called healthy
  std::string url;                // of its agent's page
  std::shared_ptr<const HostReport> host;  // what was checked, and its facts; null in a record of Flink
};

// Its findings name their jobs as the fleet knows them.
NodeState state_of(const std::string& name, Analysis analysis);

// Those of `more` whose keys are new.
void add_findings(std::vector<Finding>& findings, std::vector<Finding> more);

double mean_utilization(std::span<const Pace> paces);

}  // namespace gpusleuth::fleet
