#pragma once

// What is known of many nodes at once.

#include <set>

#include "model/reports/node_view.hpp"

namespace gpusleuth {

struct FleetNode {
  std::string problem;  // why it is unreachable
  std::string url;      // of its agent's page, where that is known
  std::string reason;   // its gravest finding, in a line
  size_t alarms = 0;    // its warnings and critical findings
  double utilization = kUnknown;
  std::vector<std::string> jobs;
  std::vector<float> heat;  // its utilisation in each step; NaN where there was no reading
};

struct FleetReport {
  Report report;                   // its hosts stand in the order of their need of attention
  std::vector<FleetNode> nodes;    // one for each of those
  std::set<std::string> job_logs;  // the logs that name no node, by the name that their findings have as `host`
  std::string headline;
  std::string source;
  Origin::Kind origin = Origin::Kind::live;
  double start = kUnknown;
  double end = kUnknown;
  double heat_start = 0;
  double heat_step = 0;
  Cost cost;
  std::vector<std::string> notes;
  std::string outage;  // why the last look failed, so that all this is from before
};

// A job's waste is no reason to look at a node.
inline bool is_matter_of_job(const Finding& finding) {
  const std::string_view id = info(finding.id).name;
  return finding.id == FindingId::cause_leak ||
         ((id.starts_with("cause.") || id.starts_with("job.")) && finding.subject.kind == "workload");
}

inline bool is_node_that_holds_job_back(const Finding& finding) {
  return (finding.id == FindingId::cause_hang || finding.id == FindingId::cause_straggler) &&
         finding.subject.kind == "host";
}

}  // namespace gpusleuth
