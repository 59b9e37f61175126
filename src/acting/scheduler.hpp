#pragma once

#include <span>
#include <string>
#include <vector>

#include "acting/policy.hpp"
#include "base/error.hpp"
#include "client/url.hpp"

namespace gpusleuth::acting {

// A GPU node, as its scheduler has it now.
struct ScheduledNode {
  std::string name;
  Result<Url> agent;  // where its agent listens, or why that is not known, as in "it has no agent's pod"
  ServiceState service = ServiceState::in;
  NodeRecord record;  // empty if none is stored
};

// Kubernetes or Slurm. In each round the controller calls list_nodes(), asks the agents, and then calls apply() for
// each decision that has an action, and show() for each node. All calls come from one thread, and each must end within
// a timeout of its own. A dry run calls only list_nodes().
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // The scheduler's own terms, for the log.
  struct Terms {
    std::string_view taken_out;  // "cordoned"
    std::string_view put_back;   // "uncordoned"
  };

  [[nodiscard]] virtual Terms terms() const = 0;

  // All GPU nodes, in a steady order. After an error nothing is changed in that round. It must fail rather than give a
  // part of the list.
  virtual Result<std::vector<ScheduledNode>> list_nodes() = 0;

  // Carries out the action and stores the decision's record. `node` is from the latest list. If somebody has taken the
  // node out or put it back since then, it must change nothing and fail. The next round decides afresh after any error.
  virtual Status apply(const ScheduledNode& node, const Decision& decision) = 0;

  // Shows the node's findings where the scheduler's users look, if it has such a place. `decision` has the reason
  // nothing_to_do where the controller may not act, or its action has failed.
  virtual Status show(const ScheduledNode& /*node*/, const NodeCheck& /*check*/, const Decision& /*decision*/) {
    return {};
  }
};

}  // namespace gpusleuth::acting
