#include "acting/self_check.hpp"

#include <algorithm>
#include <random>
#include <thread>

namespace gpusleuth::acting {
namespace {

struct Cluster {
  std::vector<ScheduledNode> nodes;
  size_t own = 0;  // its place among them

  [[nodiscard]] const ScheduledNode& own_node() const { return nodes.at(own); }
};

Result<Cluster> list_cluster(Scheduler& scheduler, const std::string& name) {
  auto nodes = scheduler.list_nodes();
  if (!nodes) {
    return fail(nodes.error());
  }
  const auto own = static_cast<size_t>(std::ranges::find(*nodes, name, &ScheduledNode::name) - nodes->begin());
  if (own == nodes->size()) {
    return fail("the scheduler has no node {}", name);
  }
  return Cluster{std::move(*nodes), own};
}

Decision decide_for_self(const Cluster& cluster, const SelfCheck& request) {
  std::vector<NodeStatus> states;
  states.reserve(cluster.nodes.size());
  for (const ScheduledNode& node : cluster.nodes) {
    states.push_back({node.service, node.record, {.problem = "it was not asked"}});
  }
  NodeStatus& own = states.at(cluster.own);
  own.check = request.check;
  own.unchanged_for = request.policy.confirm_after;
  // Without a controller, nobody has noted that the node came back, and its repair may be long past.
  if (own.service == ServiceState::in && own.record.is_out()) {
    own.record = {.times = own.record.times};
  }
  Decision decision = decide(states, request.policy, unix_seconds()).at(cluster.own);
  if (decision.action == Action::take_out && request.stays_out) {
    decision.record.state = NodeRecord::State::kept_out;
  }
  return decision;
}

// Other nodes may have taken themselves out at the same moment. If that has exceeded the limit, this one is put back.
// Returns whether it stays out.
Result<bool> keep_within_limit(Scheduler& scheduler, const SelfCheck& request, const NodeRecord& earlier) {
  const auto cluster = list_cluster(scheduler, request.node);
  if (!cluster) {
    return fail(cluster.error());
  }
  const auto out =
      static_cast<size_t>(std::ranges::count(cluster->nodes, ServiceState::out_by_us, &ScheduledNode::service));
  if (out <= most_nodes_out(cluster->nodes.size(), request.policy) ||
      cluster->own_node().service != ServiceState::out_by_us) {
    return true;
  }
  return scheduler.apply(cluster->own_node(), {.action = Action::put_back, .record = earlier}).map([] {
    return false;
  });
}

void wait_at_random(std::chrono::milliseconds longest) {
  std::random_device source;
  std::this_thread::sleep_for(
      std::chrono::milliseconds(std::uniform_int_distribution<int64_t>(0, longest.count())(source)));
}

}  // namespace

Result<SelfCheckOutcome> take_self_out(Scheduler& scheduler, const SelfCheck& request) {
  const std::string_view taken_out = scheduler.terms().taken_out;
  // A scheduler starts the checks of all its nodes in the same moment.
  for (const std::chrono::milliseconds longest_wait : {1s, 2s, 4s, 8s}) {
    wait_at_random(longest_wait);
    const auto cluster = list_cluster(scheduler, request.node);
    if (!cluster) {
      return fail(cluster.error());
    }
    const ScheduledNode& own = cluster->own_node();
    if (own.service != ServiceState::in) {
      return SelfCheckOutcome{true, fmt::format("{} is out of service already.", own.name)};
    }
    const Decision decision = decide_for_self(*cluster, request);
    if (decision.reason == Reason::confirming_fault) {
      return SelfCheckOutcome{
          false, fmt::format("{} is not {}, since it has just booted. {}", own.name, taken_out, decision.explanation),
          true};
    }
    if (decision.action != Action::take_out) {
      return SelfCheckOutcome{false, fmt::format("{} is not {}. {}", own.name, taken_out, decision.explanation)};
    }
    if (request.is_dry_run) {
      return SelfCheckOutcome{false,
                              fmt::format("Dry run: {} would be {}: {}", own.name, taken_out, decision.explanation)};
    }
    const auto stays =
        scheduler.apply(own, decision).and_then([&] { return keep_within_limit(scheduler, request, own.record); });
    if (!stays) {
      return fail(stays.error());
    }
    if (*stays) {
      return SelfCheckOutcome{true, fmt::format("{} is {}: {}", own.name, taken_out, decision.explanation)};
    }
  }
  return SelfCheckOutcome{
      false, fmt::format("{} is not {}, since too many nodes are asking for that at the same time. {}", request.node,
                         taken_out, describe_fault(*critical_fault(request.check)))};
}

}  // namespace gpusleuth::acting
