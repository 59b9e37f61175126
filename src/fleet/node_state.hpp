#pragma once

#include "model/reports/fleet_report.hpp"

namespace gpusleuth::fleet {

// What is known of a node at one moment.
struct NodeState {
  std::string name;
  double time = kUnknown;  // of its latest reading, in Unix seconds
  Origin::Kind origin = Origin::Kind::live;
  std::string problem;  // why it is unreachable; empty if it is not
  std::vector<Finding> findings;
  std::vector<EntitySummary> gpus;
  double utilization = kUnknown;  // the mean of its GPUs in the latest period, in percent
  bool has_left = false;          // its readings end before the span does, and nothing says that they should go on
  bool is_partly_read = false;    // a part of its input was dropped, so it cannot be called healthy
  std::string url;                // of its agent's page
  std::shared_ptr<const HostReport> host;  // what was checked, and its facts; null in a record of Flink
  bool is_job_log = false;                 // it is a job's log that names no node, and `name` is that of the file
};

// Makes a node's state from the analysis of that one host. The findings' workloads become fleet-wide job names.
NodeState state_of(const std::string& name, Analysis analysis);

// Appends those of `more` whose keys are not yet in `findings`.
void add_findings(std::vector<Finding>& findings, std::vector<Finding> more);

// Returns the mean in percent, or kUnknown if no GPU has a reading.
double mean_utilization(std::span<const Pace> paces);

}  // namespace gpusleuth::fleet
