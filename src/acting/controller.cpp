#include "acting/controller.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "gather/parallel_for.hpp"

namespace gpusleuth::acting {
namespace {

// After this, what is left of a round's changes waits for the next round and its fresh checks.
constexpr Duration kLongestChanges = 1min;
constexpr Duration kLongestCollectInterval = 15min;

}  // namespace

Controller::Controller(std::unique_ptr<Scheduler> scheduler, ControllerSettings settings)
    : scheduler_(std::move(scheduler)), settings_(std::move(settings)) {}

// Forgets the nodes that have gone, and makes a client for each agent that is new or has moved.
void Controller::update_histories(const std::vector<ScheduledNode>& nodes) {
  if (std::exchange(node_count_, nodes.size()) != nodes.size()) {
    std::string line = "Watching " + counted(static_cast<double>(nodes.size()), "GPU node");
    if (settings_.acts || settings_.is_dry_run) {
      line += fmt::format(", of which {} may be {} at once", most_nodes_out(nodes.size(), settings_.policy),
                          scheduler_->terms().taken_out);
    }
    log::info("{}", line);
  }
  std::map<std::string, NodeHistory> earlier = std::exchange(histories_, {});
  for (const ScheduledNode& node : nodes) {
    NodeHistory& history = histories_[node.name] = std::move(earlier[node.name]);
    if (!node.agent) {
      history.agent.reset();
    } else if (!history.agent || history.agent->url().shown() != node.agent->shown()) {
      history.agent.emplace(*node.agent, settings_.agents);
    }
  }
}

std::vector<AgentAnswer> Controller::ask_agents(const std::vector<ScheduledNode>& nodes) {
  std::vector<AgentAnswer> answers(nodes.size());
  gather::parallel_for(nodes.size(), [&](size_t at) {
    if (std::optional<HttpClient>& agent = histories_.at(nodes[at].name).agent) {
      answers[at] = ask_agent(*agent);
    } else {
      answers[at].check.problem = nodes[at].agent.error().message;
    }
  });
  return answers;
}

// Works out for how long the node's health has been the same, which the policy needs.
NodeStatus Controller::status_of(const ScheduledNode& node, AgentAnswer answer) {
  NodeHistory& history = histories_.at(node.name);
  const TimePoint now = Clock::now();
  if (std::exchange(history.snapshot_time, answer.snapshot_time) != answer.snapshot_time) {
    history.renewed_at = now;
  }
  if (answer.check.problem.empty() && now - history.renewed_at > kLongestCollectInterval) {
    answer.check = {.problem = "its agent has stopped taking new readings"};
  }
  const Health health = health_of(answer.check, node.record);
  if (std::exchange(history.health, health) != health) {
    history.health_since = now;
  }
  // The same readings again confirm nothing.
  const Duration unchanged_for = std::max(history.renewed_at - history.health_since, Duration::zero());
  return {node.service, node.record, std::move(answer.check), unchanged_for};
}

void Controller::log_decision(const ScheduledNode& node, const NodeCheck& check, const Decision& decision) {
  const Scheduler::Terms terms = scheduler_->terms();
  const std::string_view verb = settings_.is_dry_run ? "would be" : "is";
  std::string line = fmt::format("{}: {}", node.name, decision.explanation);
  if (decision.action == Action::take_out) {
    line = fmt::format("{} {} {}: {}", node.name, verb, terms.taken_out, decision.explanation);
  } else if (decision.action == Action::put_back) {
    line = fmt::format("{} {} {}: {}", node.name, verb, terms.put_back, decision.explanation);
  } else if (decision.reason == Reason::confirming_fault) {
    line = fmt::format("{} has a fault, which must last before it can be {}: {}", node.name, terms.taken_out,
                       decision.explanation);
  } else if (decision.explanation.empty() && !check.problem.empty()) {
    line = fmt::format("{} is not checked: {}.", node.name, check.problem);
  } else if (decision.explanation.empty()) {
    line.clear();
  }

  // An explanation can hold a reading that changes in every round, so it is left out of this comparison.
  const std::string state = fmt::format("{} {} {}", static_cast<int>(decision.reason), check.problem.empty(),
                                        settings_.is_dry_run && decision.action != Action::none);
  const bool has_changed = std::exchange(histories_.at(node.name).last_logged, state) != state;
  const bool was_done = decision.action != Action::none && !settings_.is_dry_run;
  if (!line.empty() && (has_changed || was_done)) {
    const bool is_grave = decision.action == Action::take_out || decision.reason == Reason::limit_reached;
    log::write(is_grave ? log::Level::warning : log::Level::info, line);
  }
}

// A decision that cannot be carried out is emptied, so that nothing shows it as done.
Status Controller::carry_out(const ScheduledNode& node, const NodeCheck& check, Decision& decision) {
  if (decision.action != Action::none && !settings_.is_dry_run) {
    if (const Status applied = scheduler_->apply(node, decision); !applied) {
      decision = {.record = node.record};
      return fail_at(node.name, applied.error());
    }
  }
  log_decision(node, check, decision);
  return {};
}

Status Controller::run_round() {
  const auto nodes = scheduler_->list_nodes();
  if (!nodes) {
    // Nobody checks the nodes meanwhile, so this time confirms neither a fault nor a repair.
    for (auto& [name, history] : histories_) {
      history.health.reset();
    }
    return fail(nodes.error());
  }
  update_histories(*nodes);
  std::vector<AgentAnswer> answers = ask_agents(*nodes);
  std::vector<NodeStatus> states;
  states.reserve(nodes->size());
  for (size_t at = 0; at < nodes->size(); ++at) {
    states.push_back(status_of(nodes->at(at), std::move(answers[at])));
  }
  std::vector<Decision> decisions(states.size());
  if (settings_.acts || settings_.is_dry_run) {
    decisions = decide(states, settings_.policy, unix_seconds());
  }

  Status outcome;
  const TimePoint deadline = Clock::now() + kLongestChanges;
  for (size_t at = 0; at < states.size() && Clock::now() < deadline; ++at) {
    Status done = carry_out(nodes->at(at), states[at].check, decisions[at]);
    if (!settings_.is_dry_run) {
      const Status shown = scheduler_->show(nodes->at(at), states[at].check, decisions[at]);
      if (done && !shown) {
        done = fail_at(nodes->at(at).name, shown.error());
      }
    }
    if (outcome) {
      outcome = done;
    }
  }
  return outcome;
}

}  // namespace gpusleuth::acting
