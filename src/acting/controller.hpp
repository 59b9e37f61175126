#pragma once

#include <map>
#include <memory>

#include "acting/agent_check.hpp"
#include "acting/scheduler.hpp"

namespace gpusleuth::acting {

struct ControllerSettings {
  bool acts = false;        // else it only shows the findings
  bool is_dry_run = false;  // it logs what it would do if it acted, and changes nothing
  PolicySettings policy;
  HttpSettings agents;
};

// Asks the agents, applies the policy, and has the scheduler carry out the decisions. In memory it keeps only how long
// each node's health has been the same, so a restart can delay an action but cannot cause one. It is not thread-safe.
class Controller {
 public:
  Controller(std::unique_ptr<Scheduler> scheduler, ControllerSettings settings);

  // Logs what it does and what it cannot do, each once. It fails if the nodes cannot be listed or a change is refused.
  Status run_round();

 private:
  // What is known of a node from the rounds before.
  struct NodeHistory {
    std::optional<HttpClient> agent;
    std::optional<Health> health;
    TimePoint health_since;
    double snapshot_time = 0;
    TimePoint renewed_at;     // when we first saw that snapshot
    std::string last_logged;  // the state that was last logged, so that it is not logged again
  };

  void update_histories(const std::vector<ScheduledNode>& nodes);
  std::vector<AgentAnswer> ask_agents(const std::vector<ScheduledNode>& nodes);
  NodeStatus status_of(const ScheduledNode& node, AgentAnswer answer);
  Status carry_out(const ScheduledNode& node, const NodeCheck& check, Decision& decision);
  void log_decision(const ScheduledNode& node, const NodeCheck& check, const Decision& decision);

  std::unique_ptr<Scheduler> scheduler_;
  ControllerSettings settings_;
  std::map<std::string, NodeHistory> histories_;  // by node
  std::optional<size_t> node_count_;
};

}  // namespace gpusleuth::acting
