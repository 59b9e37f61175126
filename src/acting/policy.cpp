#include "acting/policy.hpp"

#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"

namespace gpusleuth::acting {
namespace {

using State = NodeRecord::State;

bool has_rebooted(const NodeCheck& check, const NodeRecord& record) {
  return check.boot_time && !record.times.empty() && *check.boot_time > static_cast<double>(record.times.back());
}

// An agent that restarts forgets an event, unless the kernel log still has its line and may be read. A fall from the
// bus is the exception, since a GPU that answers is on the bus.
bool is_known_only_from_log(const Finding& fault) {
  const bool is_xid = fault.id == FindingId::gpu_xid || fault.id == FindingId::gpu_sxid;
  const bool is_logged = std::ranges::count(fault.evidence, "/dev/kmsg", &Evidence::source) > 0;
  return (is_logged || is_xid) && fault.id != FindingId::gpu_fell_off_bus && fault.full_id() != "gpu.xid:79";
}

// Adds the critical faults that hold now.
void note_faults(const NodeCheck& check, double now, NodeRecord& record) {
  constexpr size_t kMostFaults = 16;
  for (const Finding& finding : check.findings) {
    if (!is_critical_fault(finding)) {
      continue;
    }
    if (record.faults.size() < kMostFaults) {
      record.faults.insert(fault_key(finding));
    }
    if (is_known_only_from_log(finding) && record.events.size() < kMostFaults &&
        record.events.insert(finding.full_id()).second) {
      record.event_time = static_cast<int64_t>(now);
    }
  }
}

// Empty if the agent knows of all the recorded events, or a reboot has ended them.
std::string forgotten_event(const NodeCheck& check, const NodeRecord& record) {
  if (check.boot_time > static_cast<double>(record.event_time)) {
    return "";
  }
  const auto forgotten = std::ranges::find_if(record.events, [&](const std::string& id) {
    return std::ranges::count(check.findings, id, &Finding::full_id) == 0;
  });
  if (forgotten == record.events.end()) {
    return "";
  }
  return *forgotten;
}

// Why a check without a fault does not show that the node is well. Empty if it does.
std::string doubt_about(const NodeCheck& check, const NodeRecord& record) {
  if (!check.problem.empty()) {
    return check.problem;
  }
  if (!check.checked_layers.contains(Layer::gpu)) {
    return "its agent has checked no GPU";
  }
  if (!record.is_out()) {
    return "";
  }
  if (!check.checked_layers.contains(record.layer)) {
    return fmt::format("its agent has not checked the layer {}", name_of(record.layer));
  }
  // A GPU that is dead after a reboot can be gone from the bus, and then no finding tells of it.
  if (check.gpus < record.gpus) {
    return fmt::format("it has {}, and had {} before", counted(check.gpus, "GPU"), record.gpus);
  }
  if (const std::string event = forgotten_event(check, record); !event.empty()) {
    return fmt::format("its agent no longer knows of {}, and it has not rebooted", event);
  }
  // A dead port is critical only once it has carried traffic, which a reboot makes it forget.
  for (const Finding& finding : check.findings) {
    if (finding.ended.empty() && record.faults.contains(fault_key(finding))) {
      return fmt::format("its agent still finds {}, though not as critical", finding.full_id());
    }
  }
  return "";
}

Decision unchanged(const NodeStatus& node, Reason reason, std::string explanation) {
  return {Action::none, reason, std::move(explanation), node.record};
}

NodeRecord back_in_service(const NodeRecord& record) { return {.times = record.times}; }

std::string why_kept_out(const NodeRecord& record) {
  return fmt::format("It has been taken out {}, so it stays out until an administrator puts it back.",
                     counted(static_cast<double>(record.times.size()), "time"));
}

// For a node that we have taken out.
Decision decide_for_ours(const NodeStatus& node, const PolicySettings& settings, double now) {
  if (node.record.state == State::kept_out) {
    return unchanged(node, Reason::keeps_failing,
                     fmt::format("Its last fault was {}. {}", node.record.fault, why_kept_out(node.record)));
  }
  const Health health = health_of(node.check, node.record);
  if (health == Health::faulty) {
    Decision decision = unchanged(node, Reason::fault, describe_fault(*critical_fault(node.check)));
    note_faults(node.check, now, decision.record);
    if (decision.record != node.record) {
      decision.action = Action::store_record;
    }
    return decision;
  }
  if (health == Health::unknown) {
    return unchanged(node, Reason::not_checked,
                     fmt::format("Nothing shows that its fault is gone: {}.", doubt_about(node.check, node.record)));
  }
  const std::string wait = rough_duration(to_seconds(settings.return_after));
  if (node.unchanged_for < settings.return_after) {
    return unchanged(node, Reason::confirming_repair,
                     fmt::format("Its fault is gone. It returns when its checks have passed for {}.", wait));
  }
  return {Action::put_back, Reason::repaired,
          fmt::format("Its fault is gone, and its checks have passed for {}.", wait), back_in_service(node.record)};
}

// For a node that somebody else has taken out. We never put it back.
Decision decide_for_others(const NodeStatus& node) {
  if (node.record.is_out()) {
    return {Action::store_record, Reason::left_to_others,
            "Somebody else has taken it out of service too, so it is theirs to put back.",
            back_in_service(node.record)};
  }
  if (critical_fault(node.check) != nullptr) {
    return unchanged(node, Reason::left_to_others, "It has a fault, and somebody else has taken it out of service.");
  }
  return unchanged(node, Reason::nothing_to_do, "");
}

// For a node that we took out and somebody else has put back. Its earlier faults still count, since that may have been
// a tool, as the GPU Operator is after a reboot.
Decision accept_return(const NodeStatus& node) {
  if (health_of(node.check, node.record) == Health::passed) {
    return {Action::store_record, Reason::left_to_others, "Somebody else has put it back into service.",
            back_in_service(node.record)};
  }
  NodeRecord record = node.record;
  record.state = State::overruled;
  record.overruled = std::exchange(record.faults, {});
  for (const Finding& finding : node.check.findings) {
    if (is_critical_fault(finding)) {
      record.overruled.insert(fault_key(finding));
    }
  }
  if (has_rebooted(node.check, record)) {
    return {Action::store_record, Reason::left_to_others,
            "It was put back into service after a reboot, perhaps by a tool. A critical fault takes it out again.",
            record};
  }
  return {Action::store_record, Reason::left_to_others,
          fmt::format("Somebody else has put it back into service. It is not taken out for {} again until that fault "
                      "has ended or the node has rebooted.",
                      record.fault),
          record};
}

// The first critical fault that no administrator has overruled.
const Finding* fault_to_act_on(const NodeStatus& node) {
  if (!node.check.problem.empty()) {
    return nullptr;
  }
  const bool heeds_overruling = !has_rebooted(node.check, node.record);
  for (const Finding& finding : node.check.findings) {
    if (is_critical_fault(finding) && !(heeds_overruling && node.record.overruled.contains(fault_key(finding)))) {
      return &finding;
    }
  }
  return nullptr;
}

// After a boot the driver, Fabric Manager and the links need time. On a new node the driver is installed first.
bool may_be_starting(const Finding& fault, const NodeCheck& check, double now) {
  constexpr double kBootSeconds = 600;
  constexpr std::array kOfStarting{FindingId::gpu_driver_error,    FindingId::gpu_missing,   FindingId::p2p_fabric_down,
                                   FindingId::p2p_fabric_degraded, FindingId::p2p_link_down, FindingId::rdma_port_down};
  return check.boot_time && now - *check.boot_time < kBootSeconds && std::ranges::count(kOfStarting, fault.id) > 0;
}

Decision take_out(const NodeStatus& node, const Finding& fault, const PolicySettings& settings, double now) {
  NodeRecord record{State::out, fault.full_id(), fault.layer, node.check.gpus, node.record.times};
  note_faults(node.check, now, record);
  std::erase_if(record.times,
                [&](int64_t time) { return now - static_cast<double>(time) > to_seconds(settings.fault_window); });
  record.times.push_back(static_cast<int64_t>(now));
  if (record.times.size() > settings.most_faults) {
    record.times.erase(record.times.begin(), record.times.end() - settings.most_faults);
  }
  if (record.times.size() < settings.most_faults) {
    return {Action::take_out, Reason::fault, describe_fault(fault), record};
  }
  record.state = State::kept_out;
  return {Action::take_out, Reason::keeps_failing, describe_fault(fault) + " " + why_kept_out(record), record};
}

Decision decide_in_service(const NodeStatus& node, const PolicySettings& settings, double now) {
  if (node.record.is_out()) {
    return accept_return(node);
  }
  if (const Finding* fault = fault_to_act_on(node)) {
    if (node.unchanged_for < settings.confirm_after || may_be_starting(*fault, node.check, now)) {
      return unchanged(node, Reason::confirming_fault, describe_fault(*fault));
    }
    return take_out(node, *fault, settings, now);
  }
  if (node.record.state != State::overruled) {
    return unchanged(node, Reason::nothing_to_do, "");
  }
  if (health_of(node.check, node.record) == Health::passed && node.unchanged_for >= settings.return_after) {
    return {Action::store_record, Reason::nothing_to_do, "", back_in_service(node.record)};
  }
  return unchanged(node, Reason::left_to_others, "Somebody else has put it back into service.");
}

// Decides without regard to the limit on how many nodes may be out.
Decision decide_alone(const NodeStatus& node, const PolicySettings& settings, double now) {
  switch (node.service) {
    case ServiceState::out_by_us:
      return decide_for_ours(node, settings, now);
    case ServiceState::out_by_others:
      return decide_for_others(node);
    case ServiceState::in:
      break;
  }
  return decide_in_service(node, settings, now);
}

}  // namespace

Health health_of(const NodeCheck& check, const NodeRecord& record) {
  if (check.problem.empty() && critical_fault(check) != nullptr) {
    return Health::faulty;
  }
  if (doubt_about(check, record).empty()) {
    return Health::passed;
  }
  return Health::unknown;
}

size_t most_nodes_out(size_t nodes, const PolicySettings& settings) {
  return std::max<size_t>(1, nodes * settings.most_percent / 100);
}

std::vector<Decision> decide(std::span<const NodeStatus> nodes, const PolicySettings& settings, double now) {
  const size_t most = most_nodes_out(nodes.size(), settings);
  // A node that returns in this round still counts, since putting it back can fail.
  auto out = static_cast<size_t>(std::ranges::count(nodes, ServiceState::out_by_us, &NodeStatus::service));
  std::vector<Decision> decisions;
  for (const NodeStatus& node : nodes) {
    Decision decision = decide_alone(node, settings, now);
    if (decision.action == Action::take_out && out >= most) {
      decision = unchanged(node, Reason::limit_reached,
                           fmt::format("It stays in service, since at most {} of {} may be taken out. {}", most,
                                       counted(static_cast<double>(nodes.size()), "GPU node"),
                                       describe_fault(*critical_fault(node.check))));
    } else if (decision.action == Action::take_out) {
      ++out;
    }
    decisions.push_back(std::move(decision));
  }
  return decisions;
}

}  // namespace gpusleuth::acting
