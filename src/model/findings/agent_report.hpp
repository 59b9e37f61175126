#pragma once

#include <limits>
#include <map>

#include "model/findings/finding.hpp"

namespace gpusleuth {

// The findings of a node's own agent. The agent sees more than its readings show, such as the kernel log and the PCI
// tree, and it knows what the operator has acknowledged. So its findings replace those that we would make of its
// readings.
struct AgentReport {
  std::vector<Finding> findings;
  // Unix seconds. The report includes the faults that have ended since this time; if infinite, only those that hold
  // now.
  double since = std::numeric_limits<double>::infinity();
  bool has_words = true;     // if false, there are only ids and subjects, as from the agent's metrics
  bool is_complete = true;   // if false, the agent may have found more, so these only add to our own findings
  bool covers_jobs = false;  // it also says where its jobs lose time
};

using AgentReports = std::map<std::string, AgentReport>;  // by host

}  // namespace gpusleuth
