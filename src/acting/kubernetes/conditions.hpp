#pragma once

// What a node's conditions and Events say of its findings and its cordon. There is no I/O here.

#include "acting/policy.hpp"
#include "formats/cluster/cluster_json.hpp"

namespace gpusleuth::acting {

inline constexpr std::string_view kFaultCondition = "GPUFault";
inline constexpr std::string_view kWarningCondition = "GPUWarning";
inline constexpr std::string_view kCordonCondition = "GPUCordoned";

struct NodeEvent {
  bool is_warning = false;
  std::string reason;
  std::string message;
};

struct NodeUpdate {
  std::map<std::string, NodeCondition> conditions;  // by type; only those that are to be written
  std::vector<NodeEvent> events;
};

// What must be written to bring the node up to date. The node's own conditions tell what has been said before, so a
// restart repeats no Event. `now` is in Unix seconds.
NodeUpdate update_for(const ClusterNode& node, ServiceState service, const NodeCheck& check, const Decision& decision,
                      double now);

}  // namespace gpusleuth::acting
