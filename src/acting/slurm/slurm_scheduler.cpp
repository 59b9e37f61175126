#include "acting/slurm/slurm_scheduler.hpp"

#include <algorithm>

#include "acting/slurm/slurm_commands.hpp"
#include "base/text.hpp"

namespace gpusleuth::acting {
namespace {

constexpr std::string_view kReasonPrefix = "gpusleuth: ";
constexpr std::string_view kRecordPrefix = "gpusleuth:state=";

// Our word in a comment; empty if there is none.
std::string_view record_word(std::string_view comment) {
  const size_t start = comment.find(kRecordPrefix);
  if (start == std::string_view::npos) {
    return "";
  }
  return cut(comment.substr(start), " ").first;
}

// One that cannot be read counts as none, so the node is not resumed.
NodeRecord record_in_reason(const SlurmNode& node) {
  return read_record(cut(record_word(node.comment), ":").second).value_or(NodeRecord());
}

// It keeps what an administrator has written.
std::string comment_with(std::string_view comment, const NodeRecord& record) {
  std::string text(comment);
  if (const std::string_view old = record_word(comment); !old.empty()) {
    text.erase(text.find(old), old.size());
  }
  if (const std::string word = write_record(record); !word.empty()) {
    text = fmt::format("{} gpusleuth:{}", trim(text), word);
  }
  return std::string(trim(text));
}

// A node that is rebooted for its repair goes DOWN as well, and keeps our reason.
ServiceState slurm_service_state(const SlurmNode& node) {
  if (!node.has_any_state("DRAIN DOWN FAIL")) {
    return ServiceState::in;
  }
  if (node.has_any_state("DRAIN") && node.reason.starts_with(kReasonPrefix) && record_in_reason(node).is_out()) {
    return ServiceState::out_by_us;
  }
  return ServiceState::out_by_others;
}

}  // namespace

Result<Url> SlurmScheduler::agent_of(const SlurmNode& node) const {
  // Resuming it would call the reboot off.
  if (node.has_any_state("REBOOT REBOOT_REQUESTED REBOOT_ISSUED") && slurm_service_state(node) != ServiceState::in) {
    return fail("Slurm is about to reboot it");
  }
  // Slurm refuses to resume a node that has not registered since slurmctld started. One that is down and silent would
  // go down again, with a reason that is not ours.
  const bool is_silent =
      node.has_any_state("UNKNOWN") || (node.has_any_state("DOWN") && node.has_any_state("NOT_RESPONDING"));
  if (is_silent && slurm_service_state(node) != ServiceState::in) {
    return fail("slurmctld has not heard from its slurmd");
  }
  if (node.has_any_state("POWERED_DOWN POWERING_DOWN POWERING_UP")) {
    return fail("Slurm has powered it down");
  }
  Url agent = agents_;
  agent.host = node.address;
  if (agent.host.empty()) {
    agent.host = node.name;
  }
  return agent;
}

Result<std::vector<ScheduledNode>> SlurmScheduler::list_nodes() {
  const auto all = show_slurm_nodes();
  if (!all) {
    return fail(all.error());
  }
  const bool any_has_gpus = std::ranges::any_of(*all, &SlurmNode::has_gpus);
  std::vector<ScheduledNode> nodes;
  for (const SlurmNode& node : *all) {
    const ServiceState service = slurm_service_state(node);
    if (node.has_gpus || !any_has_gpus || node.name == known_gpu_node_ || service == ServiceState::out_by_us) {
      nodes.push_back({node.name, agent_of(node), service, record_in_reason(node)});
    }
  }
  return nodes;
}

// Slurm has no conditional update, so a change in the moment between reading the node and updating it is not noticed.
Status SlurmScheduler::apply(const ScheduledNode& node, const Decision& decision) {
  const auto now = show_slurm_node(node.name);
  if (!now) {
    return fail(now.error());
  }
  if (slurm_service_state(*now) != node.service || record_in_reason(*now) != node.record) {
    return fail("somebody has changed the node meanwhile");
  }
  std::vector<std::string> changes;
  if (decision.action == Action::take_out) {
    changes = {"State=DRAIN", fmt::format("Reason={}{}", kReasonPrefix, decision.explanation)};
  } else if (decision.action == Action::put_back) {
    changes = {now->has_any_state("DOWN") ? "State=RESUME" : "State=UNDRAIN"};
  }
  changes.push_back("Comment=" + comment_with(now->comment, decision.record));
  return update_slurm_node(node.name, changes);
}

}  // namespace gpusleuth::acting
