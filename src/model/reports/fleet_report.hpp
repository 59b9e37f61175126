#pragma once

// What is known of many nodes at once.

#include <set>

#include "model/reports/node_view.hpp"

namespace gpusleuth {

// What the fleet's list shows of a node beside its HostReport.
struct FleetNode {
  std::string problem;            // why it is unreachable; empty if it is not
  std::string url;                // of its agent's page, where that is known
  std::string reason;             // its gravest finding, in a line
  size_t alarms = 0;              // its warnings and critical findings
  double utilization = kUnknown;  // in percent
  std::vector<std::string> jobs;
  std::vector<float> heat;  // its utilisation in each step of the heat map; NaN where there was no reading
};

struct FleetReport {
  Report report;                   // its hosts are sorted by how urgently they need attention
  std::vector<FleetNode> nodes;    // one for each of those
  std::set<std::string> job_logs;  // the logs that name no node, by the name that their findings have as `host`
  std::string headline;
  std::string source;
  Origin::Kind origin = Origin::Kind::live;
  double start = kUnknown;  // Unix seconds, like `end` and `heat_start`
  double end = kUnknown;
  double heat_start = 0;
  double heat_step = 0;  // in seconds
  Cost cost;
  std::vector<std::string> notes;
  std::string outage;  // why the last refresh failed, which makes the report stale; else empty
};

// Whether the finding is about a job and not its node. A job's waste is no reason to inspect a node.
inline bool is_job_problem(const Finding& finding) {
  const std::string_view id = info(finding.id).name;
  return finding.id == FindingId::cause_leak ||
         ((id.starts_with("cause.") || id.starts_with("job.")) && finding.subject.kind == "workload");
}

// Whether the finding names a node that a job's other nodes wait for.
inline bool is_node_that_holds_job_back(const Finding& finding) {
  return (finding.id == FindingId::cause_hang || finding.id == FindingId::cause_straggler) &&
         finding.subject.kind == "host";
}

}  // namespace gpusleuth
