// Turns a fleet's state into its report: each node's own findings, what shows only across nodes, and the ranking.

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>

#include "analysis/conclusion.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "doctor/diagnose.hpp"
#include "fleet/fleet_state.hpp"
#include "fleet/jobs/job_findings.hpp"
#include "fleet/jobs/job_part.hpp"
#include "fleet/outliers/outliers.hpp"
#include "model/findings/named_finding.hpp"

namespace gpusleuth::fleet {
namespace {

struct Node {
  const NodeState* state = nullptr;  // null for a host that only a job's finding names
  HostReport host;
  std::vector<Finding> findings;
  FleetNode summary;
  const Finding* gravest = nullptr;  // points into `findings`; null without an alarm

  [[nodiscard]] bool is_job_log() const { return state != nullptr && state->is_job_log; }
};

using Nodes = std::map<std::string, Node>;

// The ids of the findings that would explain an outlier, separated by blanks.
std::string_view ids_that_explain(const Finding& outlier) {
  if (outlier.id == FindingId::gpu_missing) {
    return "gpu.missing gpu.fell_off_bus";
  }
  if (outlier.layer == Layer::pcie) {
    return "pcie.width_degraded";
  }
  return "gpu.hot gpu.thermal_throttle gpu.hw_slowdown gpu.clock_stuck gpu.frozen cause.throttled";
}

// Returns whether the node's own findings already report the fault that makes it an outlier.
bool is_known_trouble(const Node& node, const Finding& outlier) {
  const std::string_view related = ids_that_explain(outlier);
  return outlier.id != FindingId::fleet_drift && std::ranges::any_of(node.findings, [&](const Finding& known) {
           return known.severity >= outlier.severity && is_one_of(info(known.id).name, related) &&
                  (!outlier.subject.gpu || known.subject.is_same_as(outlier.subject));
         });
}

Nodes nodes_of(const FleetState& fleet_state) {
  Nodes nodes;
  for (const auto& [name, state] : fleet_state.nodes) {
    Node& node = nodes.try_emplace(nodes.end(), name)->second;
    node.state = &state;
    node.findings = state.findings;
    if (state.host) {
      node.host = *state.host;
    }
    node.host.facts.host = name;
    if (!state.problem.empty()) {
      add_findings(node.findings, {unreachable(name, state.problem, fleet_state.source)});
    }
  }
  return nodes;
}

void add_outliers(Nodes& nodes, const std::string& source) {
  std::deque<NodeState> snapshots;
  std::vector<const NodeState*> states;
  for (const auto& [name, node] : nodes) {
    if (node.state != nullptr && !node.state->gpus.empty()) {
      states.push_back(node.state);
    } else {
      states.push_back(&snapshots.emplace_back(NodeState{.name = name, .gpus = gpus_of(node.host.facts)}));
    }
  }
  for (Finding& outlier : find_outliers(states, source)) {
    if (Node& node = nodes[outlier.host]; !is_known_trouble(node, outlier)) {
      node.findings.push_back(std::move(outlier));
    }
  }
}

// Fills in the node's summary, and lists its GPUs if only readings show them.
void describe(Node& node, const FleetState& fleet_state) {
  node.summary.heat = fleet_state.heat.row(node.host.facts.host);
  if (node.state == nullptr) {
    return;
  }
  node.summary.problem = node.state->problem;
  node.summary.url = node.state->url;
  if (node.state->problem.empty() && !node.state->has_left) {
    node.summary.utilization = node.state->utilization;
  }
  const bool lists_gpus = !node.host.facts.gpus.empty();
  node.host.facts.gpus.reserve(node.state->gpus.size());
  std::set<std::string> jobs;
  for (const EntitySummary& gpu : node.state->gpus) {
    if (!lists_gpus) {
      const Subject subject = analysis::subject_of(gpu.entity);
      node.host.facts.gpus.push_back(
          {.index = subject.gpu, .pci = subject.pci, .uuid = subject.uuid, .model = gpu.entity.model});
    }
    jobs.insert(job_of(gpu.entity));
  }
  jobs.erase("");
  node.summary.jobs.assign(jobs.begin(), jobs.end());
  if (!node.state->gpus.empty() && node.host.layer_results[Layer::gpu].checked.empty()) {
    node.host.layer_results[Layer::gpu].checked.emplace_back("readings over time");
  }
}

auto gravity_of(const Finding& finding) {
  return std::tuple(finding.severity, finding.id != FindingId::fleet_unreachable, finding.caused_by.empty(),
                    finding.remedy);
}

// Gives the node its verdict and the reason for it. `node.findings` must hold only those about the node itself.
void weigh(Node& node, bool lacks_evidence) {
  std::vector<Finding> faults = node.findings;
  std::erase_if(faults, [](const Finding& finding) { return finding.id == FindingId::fleet_unreachable; });
  node.host.verdict = weigh_findings(node.host.layer_results, faults, nullptr);
  if ((!node.summary.problem.empty() || lacks_evidence) && node.host.verdict == Verdict::healthy) {
    node.host.verdict = Verdict::unknown;
    node.host.layer_results = {};
  }
  node.summary.alarms = static_cast<size_t>(
      std::ranges::count_if(node.findings, [](const Finding& finding) { return finding.severity > Severity::info; }));
  if (node.summary.alarms > 0) {
    node.gravest = &*std::ranges::max_element(node.findings, {}, gravity_of);
    node.summary.reason = node.gravest->summary;
    const std::string subject = node.gravest->subject.to_text();
    if (!subject.empty() && node.gravest->subject.kind != "workload") {
      node.summary.reason.insert(0, subject + ": ");
    }
  }
}

// The key of the ranking. The larger it is, the more urgently the node needs attention.
auto need_of(const Node* node) {
  constexpr std::array kNeeds{0, 2, 3, 1};  // by verdict
  Remedy remedy = Remedy::none;
  if (node->gravest != nullptr) {
    remedy = node->gravest->remedy;
  }
  return std::tuple(kNeeds.at(static_cast<size_t>(node->host.verdict)), node->gravest != nullptr, remedy,
                    node->summary.alarms);
}

// Appends the parts of the headline that count nodes.
void add_node_counts(const FleetReport& fleet, std::vector<std::string>& parts) {
  size_t faulty = 0;
  size_t judged = 0;
  size_t unreachable = 0;
  size_t unknown = 0;
  for (size_t at = 0; at < fleet.nodes.size(); ++at) {
    const Verdict verdict = fleet.report.hosts[at].verdict;
    if (verdict == Verdict::warning || verdict == Verdict::critical) {
      ++faulty;
    }
    if (verdict != Verdict::unknown) {
      ++judged;
    }
    if (!fleet.nodes[at].problem.empty()) {
      ++unreachable;
    } else if (verdict == Verdict::unknown) {
      ++unknown;
    }
  }
  if (faulty > 0) {
    const std::string_view verb = faulty == 1 ? "needs" : "need";
    parts.push_back(
        fmt::format("{} of {} {} attention", faulty, counted(static_cast<double>(fleet.nodes.size()), "node"), verb));
  } else if (judged > 0) {
    parts.push_back("no fault was found on " + counted(static_cast<double>(judged), "node"));
  } else {
    parts.emplace_back("no node could be judged");
  }
  if (unreachable > 0) {
    const std::string_view verb = unreachable == 1 ? "is" : "are";
    parts.push_back(fmt::format("{} {} unreachable", unreachable, verb));
  }
  if (unknown > 0 && judged > 0) {
    parts.push_back(fmt::format("{} could not be judged", unknown));
  }
}

// What the job logs among the inputs show. A log's findings may name a node as their host, so they are told by key.
struct JobLogResults {
  size_t failed = 0;
  size_t unknown = 0;
  std::set<std::string> finding_keys;
};

JobLogResults judge_job_logs(const FleetState& fleet_state, std::span<const doctor::IgnoreRule> ignored) {
  JobLogResults results;
  for (const auto& [name, log] : fleet_state.nodes) {
    if (!log.is_job_log) {
      continue;
    }
    std::vector<Finding> findings = log.findings;
    doctor::link_and_ignore(findings, ignored);
    std::ranges::transform(findings, std::inserter(results.finding_keys, results.finding_keys.end()), &Finding::key);
    if (std::ranges::any_of(findings, [](const Finding& finding) { return finding.severity > Severity::info; })) {
      ++results.failed;
    } else if (log.is_partly_read || (log.host && log.host->verdict == Verdict::unknown)) {
      ++results.unknown;
    }
  }
  return results;
}

// Appends the parts of the headline that count job logs.
void add_log_counts(size_t logs, const JobLogResults& results, std::vector<std::string>& parts) {
  const auto of_logs = [](size_t count) { return counted(static_cast<double>(count), "job log"); };
  if (results.failed > 0) {
    parts.push_back(fmt::format("a problem was found in {} of {}", results.failed, of_logs(logs)));
  } else if (logs > results.unknown) {
    parts.push_back("no problem was found in " + of_logs(logs - results.unknown));
  }
  if (results.unknown > 0) {
    parts.push_back(of_logs(results.unknown) + " could not be judged");
  }
}

std::string headline_of(const FleetReport& fleet, const JobLogResults& logs) {
  std::set<std::string_view> slow_jobs;
  for (const Finding& finding : fleet.report.findings) {
    if (finding.severity == Severity::info || logs.finding_keys.contains(finding.key)) {
      continue;
    }
    if ((is_job_problem(finding) || is_node_that_holds_job_back(finding)) && finding.caused_by.empty()) {
      slow_jobs.insert(finding.workload.empty() ? finding.host : finding.workload);
    }
  }
  std::vector<std::string> parts;
  if (!fleet.nodes.empty() || fleet.job_logs.empty()) {
    add_node_counts(fleet, parts);
  }
  add_log_counts(fleet.job_logs.size(), logs, parts);
  if (!slow_jobs.empty()) {
    const std::string_view verb = slow_jobs.size() == 1 ? "loses" : "lose";
    parts.push_back(fmt::format("{} {} time", counted(static_cast<double>(slow_jobs.size()), "job"), verb));
  }
  if (const auto dropped = std::ranges::count(fleet.report.inputs, true, &Input::is_incomplete); dropped > 0) {
    parts.push_back(fmt::format("{} could not be read whole", counted(static_cast<double>(dropped), "input")));
  }
  return join(parts, "; ");
}

// Moves the findings out of the nodes, adds those across nodes, and links the causes among all of them.
std::vector<Finding> gather_findings(Nodes& nodes, const FleetState& fleet_state,
                                     std::span<const doctor::IgnoreRule> ignored) {
  std::vector<Finding> all;
  for (auto& [name, node] : nodes) {
    std::ranges::move(std::exchange(node.findings, {}), std::back_inserter(all));
  }
  std::vector<Finding> across;
  for (const auto& [job_step, findings] : fleet_state.jobs) {
    across.insert(across.end(), findings.begin(), findings.end());
  }
  add_findings(all, std::move(across));
  join_job_findings(all);
  doctor::link_and_ignore(all, ignored);
  return all;
}

// Returns the keys of the findings that blame a job's uneven work. What follows from them counts against no node.
std::set<std::string> keys_of_uneven_jobs(std::span<const Finding> findings) {
  std::set<std::string> keys;
  for (const Finding& finding : findings) {
    if (finding.id == FindingId::cause_straggler && is_job_problem(finding) && !finding.key.empty()) {
      keys.insert(finding.key);
    }
  }
  return keys;
}

// The report's hosts must still include the job logs, since what was checked in them counts too.
void give_verdict(FleetReport& fleet) {
  Report& report = fleet.report;
  for (const HostReport& host : report.hosts) {
    for (size_t at = 0; at < kLayerNames.size(); ++at) {
      std::vector<std::string>& checked = report.layer_results.by_layer.at(at).checked;
      if (checked.empty()) {
        checked = host.layer_results.by_layer.at(at).checked;
      }
    }
  }
  report.verdict = weigh_findings(report.layer_results, report.findings, nullptr);
  if (std::ranges::all_of(report.hosts, [](const HostReport& host) { return host.verdict == Verdict::unknown; })) {
    report.verdict = Verdict::unknown;
    report.layer_results = {};
  }
  const bool misses_nodes =
      std::ranges::any_of(fleet.nodes, [](const FleetNode& node) { return !node.problem.empty(); });
  const bool misses_input = std::ranges::any_of(report.inputs, &Input::is_incomplete);
  if (report.verdict == Verdict::healthy && (misses_nodes || misses_input || !fleet.outage.empty())) {
    report.verdict = Verdict::unknown;
  }
}

// Moves the hosts and their findings into the report, in the order of their need of attention. Job logs come last
// among the hosts, and get no FleetNode.
void add_ranked_nodes(Nodes& nodes, const FleetState& fleet_state, FleetReport& fleet) {
  std::vector<Node*> ranked;
  for (auto& [name, node] : nodes) {
    node.host.facts.host = name;
    std::ranges::stable_sort(node.findings, std::greater(), gravity_of);
    describe(node, fleet_state);
    weigh(node, !fleet_state.outage.empty() || (node.state != nullptr && node.state->is_partly_read));
    ranked.push_back(&node);
    if (node.state != nullptr) {
      fleet.origin = std::max(fleet.origin, node.state->origin);
    }
  }
  std::ranges::stable_sort(ranked, std::greater(), need_of);
  std::ranges::stable_sort(ranked, {}, &Node::is_job_log);
  fleet.report.hosts.reserve(ranked.size());
  for (Node* node : ranked) {
    if (node->is_job_log()) {
      fleet.job_logs.insert(node->host.facts.host);
    } else {
      fleet.nodes.push_back(std::move(node->summary));
    }
    fleet.report.hosts.push_back(std::move(node->host));
    std::ranges::move(node->findings, std::back_inserter(fleet.report.findings));
  }
}

// Says which span the months are of, and what is known to be missing from it.
std::shared_ptr<const MonthlyBill> bill_of_readings(const FleetState& fleet_state, const FleetReport& fleet) {
  auto bill = std::make_shared<MonthlyBill>(*fleet.cost.months);
  bill->origin = fleet.origin;
  if (is_known(fleet_state.start) && is_known(fleet_state.end) && !bill->months.contains(kUndated)) {
    bill->notes.push_back(fmt::format("this bill covers only the readings from {} to {}", rfc3339(fleet_state.start),
                                      rfc3339(fleet_state.end)));
  }
  if (!fleet_state.outage.empty()) {
    bill->missing.push_back("the latest readings: " + fleet_state.outage);
  }
  for (const auto& [name, node] : fleet_state.nodes) {
    if (!node.problem.empty()) {
      bill->missing.push_back(fmt::format("{}: {}", name, node.problem));
    }
  }
  for (const Input& input : fleet_state.inputs) {
    if (input.is_incomplete) {
      bill->missing.push_back(input.path + ": it could not be read whole");
    }
  }
  return bill;
}

}  // namespace

FleetReport report_on(const FleetState& fleet_state, std::span<const doctor::IgnoreRule> ignored) {
  Nodes nodes = nodes_of(fleet_state);
  add_outliers(nodes, fleet_state.source);
  std::vector<Finding> of_jobs;
  std::vector<Finding> all = gather_findings(nodes, fleet_state, ignored);
  const std::set<std::string> uneven = keys_of_uneven_jobs(all);
  for (Finding& finding : all) {
    if (is_job_problem(finding) || uneven.contains(finding.caused_by)) {
      of_jobs.push_back(std::move(finding));
    } else {
      nodes[finding.host].findings.push_back(std::move(finding));
    }
  }
  FleetReport fleet{.source = fleet_state.source,
                    .start = fleet_state.start,
                    .end = fleet_state.end,
                    .heat_start = fleet_state.heat.start(),
                    .heat_step = fleet_state.heat.step(),
                    .notes = fleet_state.notes,
                    .outage = fleet_state.outage};
  fleet.report.findings.reserve(all.size());
  add_ranked_nodes(nodes, fleet_state, fleet);
  std::ranges::stable_sort(of_jobs, std::greater(), &Finding::severity);
  std::ranges::move(of_jobs, std::back_inserter(fleet.report.findings));
  fleet.report.inputs = fleet_state.inputs;
  give_verdict(fleet);
  fleet.report.hosts.resize(fleet.nodes.size());  // drops the job logs
  fleet.cost = fleet_state.costs.sum_up(fleet_state.nodes);
  if (fleet_state.agent_bills) {
    fleet.cost.months = fleet_state.agent_bills;
  } else {
    fleet.cost.months = bill_of_readings(fleet_state, fleet);
  }
  fleet.headline = headline_of(fleet, judge_job_logs(fleet_state, ignored));
  return fleet;
}

}  // namespace gpusleuth::fleet
