#pragma once

#include <limits>
#include <map>

#include "model/findings/finding.hpp"

namespace gpusleuth {

// What a node's own agent has found. It has seen more than its readings show, such as the kernel log and the PCI tree,
// and knows what its operator has set aside. So its word on the node's faults is final.
struct AgentReport {
  std::vector<Finding> findings;
  double since = std::numeric_limits<double>::infinity();  // it tells of all faults from this time on, not only of now
  bool has_words = true;                                   // else only ids and subjects are known, as from its series
  bool is_complete = true;   // else it may have found more, and its findings only add to those of the readings
  bool covers_jobs = false;  // it also says where its jobs lose time
};

using AgentReports = std::map<std::string, AgentReport>;  // by host

}  // namespace gpusleuth
