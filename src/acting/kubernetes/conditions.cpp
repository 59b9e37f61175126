#include "acting/kubernetes/conditions.hpp"

#include <algorithm>
#include <cctype>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"

namespace gpusleuth::acting {
namespace {

// As the kubelet's own. Every write to a node goes to all who watch nodes.
constexpr double kHeartbeatSeconds = 300;
constexpr size_t kMostFaultsShown = 8;
// Not a line break, which would break the table of kubectl describe.
constexpr std::string_view kBetweenFaults = " Also ";

// "gpu.fell_off_bus" gives "GpuFellOffBus", and "gpu.xid:79" gives "GpuXid79".
std::string camel_case(std::string_view id) {
  std::string text;
  bool starts_word = true;
  for (const unsigned char letter : id) {
    const bool is_separator = std::isalnum(letter) == 0;
    if (!is_separator && starts_word) {
      text += static_cast<char>(std::toupper(letter));
    } else if (!is_separator) {
      text += static_cast<char>(letter);
    }
    starts_word = is_separator;
  }
  return text;
}

// How many faults a condition's message lists.
size_t count_listed(std::string_view message) {
  size_t count = 0;
  for (; !message.empty(); message = cut(message, kBetweenFaults).second) {
    ++count;
  }
  return count;
}

// The first faults of this severity. A consequence is left to its cause, if that is as grave.
std::vector<const Finding*> faults_to_show(const NodeCheck& check, Severity severity) {
  std::vector<const Finding*> faults;
  std::set<std::string_view> as_grave;
  for (const Finding& finding : check.findings) {
    if (!is_node_fault(finding) || finding.severity < severity) {
      continue;
    }
    if (finding.severity == severity && !as_grave.contains(finding.caused_by) && faults.size() < kMostFaultsShown) {
      faults.push_back(&finding);
    }
    if (!finding.key.empty()) {
      as_grave.insert(finding.key);
    }
  }
  return faults;
}

class UpdateBuilder {
 public:
  UpdateBuilder(const ClusterNode& node, double now) : node_(node), now_(now) {}

  void add_faults(std::string_view type, Severity severity, const NodeCheck& check) {
    const NodeCondition before = earlier(type);
    const std::vector<const Finding*> faults = faults_to_show(check, severity);
    if (!check.problem.empty()) {
      set(type, {"Unknown", "NotChecked", fmt::format("The node is not checked: {}.", check.problem)});
    } else if (!faults.empty()) {
      add_listed_faults(type, faults);
    } else if (!check.checked_layers.contains(Layer::gpu)) {
      set(type, {"Unknown", "NotChecked", "The node is not checked: its agent has checked no GPU."});
    } else {
      std::string message = "gpusleuth has no warning about the node.";
      if (severity == Severity::critical) {
        message = "gpusleuth finds no critical fault of the node.";
      }
      set(type, {"False", "NoneFound", message});
      if (before.status == "True") {
        update.events.push_back({false, std::string(type) + "Ended", message});
      }
    }
  }

  void add_cordon(ServiceState service, const Decision& decision) {
    const bool is_ours = decision.action == Action::take_out ||
                         (service == ServiceState::out_by_us && decision.action != Action::put_back);
    const NodeCondition before = earlier(kCordonCondition);
    NodeCondition condition{is_ours ? "True" : "False", reason_of(decision.reason), decision.explanation};
    if (condition.reason.empty()) {
      // What the condition says of the last action stays, but not a state that has passed.
      if (is_ours || before.status.empty() || before.reason == reason_of(Reason::repaired) ||
          (decision.reason == Reason::confirming_fault && before.status == "False")) {
        return;
      }
      condition = {"False", "NotCordoned", "gpusleuth has not cordoned the node."};
    }
    set(kCordonCondition, condition);
    if (decision.action == Action::take_out) {
      update.events.push_back({true, "GPUCordoned", decision.explanation});
    } else if (decision.action == Action::put_back) {
      update.events.push_back({false, "GPUUncordoned", decision.explanation});
    } else if (decision.action == Action::store_record && decision.reason == Reason::left_to_others) {
      update.events.push_back({false, "GPUCordonLeftToOthers", decision.explanation});
    } else if (decision.reason == Reason::limit_reached && before.reason != condition.reason) {
      update.events.push_back({true, "GPUCordonLimitReached", decision.explanation});
    }
  }

  NodeUpdate update;

 private:
  // The condition's reason. It is empty for a state that is not worth a write.
  static std::string reason_of(Reason reason) {
    switch (reason) {
      case Reason::fault:
        return "Fault";
      case Reason::limit_reached:
        return "LimitReached";
      case Reason::keeps_failing:
        return "KeepsFailing";
      case Reason::not_checked:
        return "RepairNotShown";
      case Reason::confirming_repair:
        return "ConfirmingRepair";
      case Reason::repaired:
        return "Repaired";
      case Reason::left_to_others:
        return "LeftToOthers";
      case Reason::nothing_to_do:
      case Reason::confirming_fault:
        break;
    }
    return "";
  }

  [[nodiscard]] NodeCondition earlier(std::string_view type) const {
    const auto found = node_.conditions.find(std::string(type));
    if (found == node_.conditions.end()) {
      return NodeCondition();
    }
    return found->second;
  }

  void add_listed_faults(std::string_view type, const std::vector<const Finding*>& faults) {
    const std::string before = earlier(type).message;
    std::vector<std::string> lines;
    bool has_changed = false;
    for (const Finding* fault : faults) {
      lines.push_back(describe_fault(*fault));
      if (!contains(before, name_fault(*fault) + ": ")) {
        has_changed = true;
        update.events.push_back({true, camel_case(fault->full_id()), lines.back()});
      }
    }
    const std::string message = join(lines, kBetweenFaults);
    set(type, {"True", camel_case(faults.front()->full_id()), message},
        has_changed || count_listed(message) != count_listed(before));
  }

  // A message can hold a reading that changes in every round, so a new message alone waits for the heartbeat.
  void set(std::string_view type, NodeCondition condition, bool has_changed = false) {
    const NodeCondition before = earlier(type);
    const bool is_due = now_ - parse_timestamp(before.heartbeat_time).value_or(0) >= kHeartbeatSeconds;
    if (!has_changed && !is_due && before.status == condition.status && before.reason == condition.reason) {
      return;
    }
    condition.heartbeat_time = rfc3339(now_);
    condition.transition_time = condition.heartbeat_time;
    if (before.status == condition.status && !before.transition_time.empty()) {
      condition.transition_time = before.transition_time;
    }
    update.conditions[std::string(type)] = std::move(condition);
  }

  const ClusterNode& node_;
  double now_;
};

}  // namespace

NodeUpdate update_for(const ClusterNode& node, ServiceState service, const NodeCheck& check, const Decision& decision,
                      double now) {
  UpdateBuilder builder(node, now);
  builder.add_faults(kFaultCondition, Severity::critical, check);
  builder.add_faults(kWarningCondition, Severity::warning, check);
  builder.add_cordon(service, decision);
  return std::move(builder.update);
}

}  // namespace gpusleuth::acting
