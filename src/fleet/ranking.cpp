// From observations to the report: each node's own findings, what shows only across nodes, and the nodes in order.

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>

#include "analysis/conclusion.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "doctor/diagnose.hpp"
#include "fleet/jobs/job_findings.hpp"
#include "fleet/jobs/job_share.hpp"
#include "fleet/observations.hpp"
#include "fleet/outliers/outliers.hpp"
#include "model/findings/named_finding.hpp"

namespace gpusleuth::fleet {
namespace {

struct Node {
  const NodeState* state = nullptr;
  HostReport host;
  std::vector<Finding> findings;
  FleetNode summary;
  const Finding* gravest = nullptr;
};

using Nodes = std::map<std::string, Node>;

// An outlier is no news on a GPU whose trouble is known.
bool is_known_trouble(const Node& node, const Finding& outlier) {
  const std::string_view related =
      outlier.id == FindingId::gpu_missing ? "gpu.missing gpu.fell_off_bus"
      : outlier.layer == Layer::pcie
          ? "pcie.width_degraded"
          : "gpu.hot gpu.thermal_throttle gpu.hw_slowdown gpu.clock_stuck gpu.frozen cause.throttled";
  return outlier.id != FindingId::fleet_drift && std::ranges::any_of(node.findings, [&](const Finding& known) {
           return known.severity >= outlier.severity && is_one_of(info(known.id).name, related) &&
                  (!outlier.subject.gpu || known.subject.is_same_as(outlier.subject));
         });
}

Nodes nodes_of(const Observations& seen) {
  Nodes nodes;
  for (const auto& [name, state] : seen.nodes) {
    Node& node = nodes[name] = {&state, state.host ? *state.host : HostReport(), state.findings};
    node.host.facts.host = name;
    if (!state.problem.empty()) {
      add_findings(node.findings, {unreachable(name, state.problem, seen.source)});
    }
  }
  return nodes;
}

void add_outliers(Nodes& nodes, const std::string& source) {
  std::deque<NodeState> looks;
  std::vector<const NodeState*> states;
  for (const auto& [name, node] : nodes) {
    const bool has_gpus = node.state != nullptr && !node.state->gpus.empty();
    states.push_back(has_gpus ? node.state
                              : &looks.emplace_back(NodeState{.name = name, .gpus = gpus_of(node.host.facts)}));
  }
  for (Finding& outlier : find_outliers(states, source)) {
    if (Node& node = nodes[outlier.host]; !is_known_trouble(node, outlier)) {
      node.findings.push_back(std::move(outlier));
    }
  }
}

void describe(Node& node, const Observations& seen) {
  node.summary.heat = seen.heat.row(node.host.facts.host);
  if (node.state == nullptr) {
    return;
  }
  node.summary.problem = node.state->problem;
  node.summary.url = node.state->url;
  if (node.state->problem.empty() && !node.state->has_left) {
    node.summary.utilization = node.state->utilization;
  } else {
    node.summary.utilization = kUnknown;
  }
  const bool lists_gpus = !node.host.facts.gpus.empty();
  std::set<std::string> jobs;
  for (const EntitySummary& gpu : node.state->gpus) {
    const Subject subject = analysis::subject_of(gpu.entity);
    if (!lists_gpus) {
      node.host.facts.gpus.push_back(
          {.index = subject.gpu, .pci = subject.pci, .uuid = subject.uuid, .model = gpu.entity.model});
    }
    jobs.insert(job_of(gpu.entity));
  }
  jobs.erase("");
  node.summary.jobs.assign(jobs.begin(), jobs.end());
  if (!node.state->gpus.empty() && node.host.ladder[Layer::gpu].checked.empty()) {
    node.host.ladder[Layer::gpu].checked.emplace_back("readings over time");
  }
}

auto gravity_of(const Finding& finding) {
  return std::tuple(finding.severity, finding.id != FindingId::fleet_unreachable, finding.caused_by.empty(),
                    finding.remedy);
}

// `node.findings` are now those that speak against the node itself.
void weigh(Node& node, bool lacks_evidence) {
  std::vector<Finding> faults = node.findings;
  std::erase_if(faults, [](const Finding& finding) { return finding.id == FindingId::fleet_unreachable; });
  node.host.verdict = weigh_findings(node.host.ladder, faults, nullptr);
  if ((!node.summary.problem.empty() || lacks_evidence) && node.host.verdict == Verdict::healthy) {
    node.host.verdict = Verdict::unknown;
    node.host.ladder = {};
  }
  node.summary.alarms = static_cast<size_t>(
      std::ranges::count_if(node.findings, [](const Finding& finding) { return finding.severity > Severity::info; }));
  if (node.summary.alarms > 0) {
    node.gravest = &*std::ranges::max_element(node.findings, {}, gravity_of);
    const std::string subject = node.gravest->subject.kind == "workload" ? "" : node.gravest->subject.in_words();
    node.summary.reason = (subject.empty() ? "" : subject + ": ") + node.gravest->summary;
  }
}

auto need_of(const Node* node) {
  constexpr std::array kNeeds{0, 2, 3, 1};  // by verdict
  return std::tuple(kNeeds.at(static_cast<size_t>(node->host.verdict)), node->gravest != nullptr,
                    node->gravest != nullptr ? node->gravest->remedy : Remedy::none, node->summary.alarms);
}

std::string headline_of(const FleetReport& fleet) {
  size_t faulty = 0;
  size_t unreachable = 0;
  size_t unknown = 0;
  for (size_t at = 0; at < fleet.nodes.size(); ++at) {
    const Verdict verdict = fleet.report.hosts[at].verdict;
    if (verdict == Verdict::warning || verdict == Verdict::critical) {
      ++faulty;
    }
    if (!fleet.nodes[at].problem.empty()) {
      ++unreachable;
    }
    if (verdict == Verdict::unknown && fleet.nodes[at].problem.empty()) {
      ++unknown;
    }
  }
  std::set<std::string_view> slow_jobs;
  for (const Finding& finding : fleet.report.findings) {
    if ((is_matter_of_job(finding) || is_node_that_holds_job_back(finding)) && finding.severity > Severity::info &&
        finding.caused_by.empty()) {
      slow_jobs.insert(finding.workload.empty() ? finding.host : finding.workload);
    }
  }
  const size_t judged = static_cast<size_t>(std::ranges::count_if(
      fleet.report.hosts, [](const HostReport& host) { return host.verdict != Verdict::unknown; }));
  std::vector<std::string> parts;
  if (faulty > 0) {
    parts.push_back(fmt::format("{} of {} need{} attention", faulty,
                                counted(static_cast<double>(fleet.nodes.size()), "node"), faulty == 1 ? "s" : ""));
  } else {
    parts.push_back(judged > 0 ? "no fault was found on " + counted(static_cast<double>(judged), "node")
                               : "no node could be judged");
  }
  parts.insert(parts.end(), unreachable > 0 ? 1 : 0,
               fmt::format("{} {} unreachable", unreachable, unreachable == 1 ? "is" : "are"));
  parts.insert(parts.end(), unknown > 0 && judged > 0 ? 1 : 0, fmt::format("{} could not be judged", unknown));
  parts.insert(parts.end(), slow_jobs.empty() ? 0 : 1,
               fmt::format("{} lose{} time", counted(static_cast<double>(slow_jobs.size()), "job"),
                           slow_jobs.size() == 1 ? "s" : ""));
  if (const auto dropped = std::ranges::count(fleet.report.inputs, true, &Input::is_incomplete); dropped > 0) {
    parts.push_back(fmt::format("{} could not be read whole", counted(static_cast<double>(dropped), "input")));
  }
  return join(parts, "; ");
}

std::vector<Finding> gather_findings(Nodes& nodes, const Observations& seen,
                                     std::span<const doctor::IgnoreRule> ignored) {
  std::vector<Finding> all;
  for (auto& [name, node] : nodes) {
    std::ranges::move(std::exchange(node.findings, {}), std::back_inserter(all));
  }
  std::vector<Finding> across;
  for (const auto& [team, findings] : seen.jobs) {
    across.insert(across.end(), findings.begin(), findings.end());
  }
  add_findings(all, std::move(across));
  join_job_findings(all);
  doctor::link_and_ignore(all, ignored);
  return all;
}

// A GPU that stands out on its node for that reason counts against the job too.
std::set<std::string> keys_of_uneven_jobs(std::span<const Finding> findings) {
  std::set<std::string> keys;
  for (const Finding& finding : findings) {
    if (finding.id == FindingId::cause_straggler && is_matter_of_job(finding) && !finding.key.empty()) {
      keys.insert(finding.key);
    }
  }
  return keys;
}

void give_verdict(FleetReport& fleet) {
  Report& report = fleet.report;
  for (const HostReport& host : report.hosts) {
    for (size_t at = 0; at < kLayerNames.size(); ++at) {
      std::vector<std::string>& checked = report.ladder.rungs.at(at).checked;
      if (checked.empty()) {
        checked = host.ladder.rungs.at(at).checked;
      }
    }
  }
  report.verdict = weigh_findings(report.ladder, report.findings, nullptr);
  if (std::ranges::all_of(report.hosts, [](const HostReport& host) { return host.verdict == Verdict::unknown; })) {
    report.verdict = Verdict::unknown;
    report.ladder = {};
  }
  const bool misses_nodes =
      std::ranges::any_of(fleet.nodes, [](const FleetNode& node) { return !node.problem.empty(); });
  const bool misses_input = std::ranges::any_of(report.inputs, &Input::is_incomplete);
  if (report.verdict == Verdict::healthy && (misses_nodes || misses_input || !fleet.outage.empty())) {
    report.verdict = Verdict::unknown;
  }
}

// Says which span the months are of, and what is known to be missing from it.
std::shared_ptr<const MonthlyBill> bill_of_readings(const Observations& seen, const FleetReport& fleet) {
  auto bill = std::make_shared<MonthlyBill>(*fleet.cost.months);
  bill->origin = fleet.origin;
  if (is_known(seen.start) && is_known(seen.end) && !bill->months.contains(kUndated)) {
    bill->notes.push_back(
        fmt::format("it holds only the readings from {} to {}", rfc3339(seen.start), rfc3339(seen.end)));
  }
  if (!seen.outage.empty()) {
    bill->missing.push_back("the latest readings: " + seen.outage);
  }
  for (const auto& [name, node] : seen.nodes) {
    if (!node.problem.empty()) {
      bill->missing.push_back(fmt::format("{}: {}", name, node.problem));
    }
  }
  for (const Input& input : seen.inputs) {
    if (input.is_incomplete) {
      bill->missing.push_back(input.path + ": it could not be read whole");
    }
  }
  return bill;
}

}  // namespace

FleetReport report_on(const Observations& seen, std::span<const doctor::IgnoreRule> ignored) {
  Nodes nodes = nodes_of(seen);
  add_outliers(nodes, seen.source);
  std::vector<Finding> of_jobs;
  std::vector<Finding> all = gather_findings(nodes, seen, ignored);
  const std::set<std::string> uneven = keys_of_uneven_jobs(all);
  for (Finding& finding : all) {
    const bool is_of_job = is_matter_of_job(finding) || uneven.contains(finding.caused_by);
    (is_of_job ? of_jobs : nodes[finding.host].findings).push_back(std::move(finding));
  }
  FleetReport fleet{.source = seen.source,
                    .start = seen.start,
                    .end = seen.end,
                    .heat_start = seen.heat.start(),
                    .heat_step = seen.heat.step(),
                    .notes = seen.notes,
                    .outage = seen.outage};
  std::vector<Node*> ranked;
  for (auto& [name, node] : nodes) {
    node.host.facts.host = name;
    std::ranges::stable_sort(node.findings, std::greater(), gravity_of);
    describe(node, seen);
    weigh(node, !seen.outage.empty() || (node.state != nullptr && node.state->is_partly_read));
    ranked.push_back(&node);
    fleet.origin = std::max(fleet.origin, node.state != nullptr ? node.state->origin : Origin::Kind::live);
  }
  std::ranges::stable_sort(ranked, std::greater(), need_of);
  for (Node* node : ranked) {
    fleet.report.hosts.push_back(std::move(node->host));
    fleet.nodes.push_back(std::move(node->summary));
    std::ranges::move(node->findings, std::back_inserter(fleet.report.findings));
  }
  std::ranges::stable_sort(of_jobs, std::greater(), &Finding::severity);
  std::ranges::move(of_jobs, std::back_inserter(fleet.report.findings));
  fleet.report.inputs = seen.inputs;
  give_verdict(fleet);
  fleet.cost = seen.costs.sum_up(seen.nodes);
  if (seen.agent_bills) {
    fleet.cost.months = seen.agent_bills;
  } else {
    fleet.cost.months = bill_of_readings(seen, fleet);
  }
  fleet.headline = headline_of(fleet);
  return fleet;
}

}  // namespace gpusleuth::fleet
