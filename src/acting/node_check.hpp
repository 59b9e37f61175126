#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/findings/finding.hpp"

namespace gpusleuth::acting {

// What a node's agent said when it was last asked.
struct NodeCheck {
  std::string problem;            // why nothing is known of the node; empty if its agent gave a verdict
  std::vector<Finding> findings;  // gravest first, each cause before its consequences; also those that have ended
  std::set<Layer> checked_layers;
  unsigned gpus = 0;                // that the agent knows of, whether they answer or not
  std::optional<double> boot_time;  // Unix seconds
};

// Returns whether the finding is a warning or worse, holds now, and is about the node and not about an application.
bool is_node_fault(const Finding& finding);

// Only such a fault takes a node out of service.
bool is_critical_fault(const Finding& finding);

// The first of them, or null. It points into `check`.
const Finding* critical_fault(const NodeCheck& check);

// "gpu.xid:79 on GPU 3 (0000:3b:00.0)".
std::string name_fault(const Finding& finding);

// "gpu.xid:79 on GPU 3 (0000:3b:00.0): what happened. What to do." On one line, and with secrets masked.
std::string describe_fault(const Finding& finding);

// For NodeCheck::gpus: those that the driver lists, and those that the findings know only by their place on the bus.
unsigned count_gpus(size_t listed, const std::vector<Finding>& findings);

}  // namespace gpusleuth::acting
