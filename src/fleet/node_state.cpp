#include "fleet/node_state.hpp"

#include <algorithm>
#include <set>

#include "fleet/jobs/job_part.hpp"

namespace gpusleuth::fleet {
namespace {

// Returns the workload that the finding names in its subject, in its key, or in the field that its agent has set.
std::string workload_of(const Finding& finding) {
  if (finding.subject.kind == "workload") {
    return finding.subject.name;
  }
  const size_t mark = finding.key.find('#');
  if (finding.workload.empty() && finding.is_cause() && mark != std::string::npos) {
    return finding.key.substr(mark + 1);
  }
  return finding.workload;
}

// Returns the fleet-wide name of the job that the finding concerns. It is empty if there is none.
std::string job_behind(const Finding& finding, std::span<const EntitySummary> gpus) {
  const std::string workload = workload_of(finding);
  const bool is_of_a_job = finding.subject.kind == "workload" || !workload.empty();
  for (const EntitySummary& gpu : gpus) {
    const Entity& entity = gpu.entity;
    if (is_of_a_job && entity.workload == workload) {
      return job_of(entity);
    }
    if (!is_of_a_job && finding.is_cause() && gpu.is_current && finding.subject.is_called(entity.name)) {
      return job_of(entity);
    }
  }
  // The second leak of a GPU has a number in its key.
  if (finding.subject.kind == "workload" || !finding.workload.empty()) {
    return job_of({.workload = workload});
  }
  return "";
}

}  // namespace

NodeState state_of(const std::string& name, Analysis analysis) {
  NodeState state{.name = name, .findings = std::move(analysis.report.findings), .gpus = std::move(analysis.entities)};
  if (!analysis.report.hosts.empty()) {
    state.host = std::make_shared<const HostReport>(std::move(analysis.report.hosts.front()));
  }
  std::erase_if(state.gpus, [](const EntitySummary& summary) { return summary.entity.kind != EntityKind::gpu; });
  // A fleet's report does not list healthy jobs, and its cost table already shows their small losses.
  std::erase_if(state.findings,
                [](const Finding& finding) { return is_job_problem(finding) && finding.severity == Severity::info; });
  for (Finding& finding : state.findings) {
    finding.workload = job_behind(finding, state.gpus);
  }
  return state;
}

void add_findings(std::vector<Finding>& findings, std::vector<Finding> more) {
  std::set<std::string> keys;
  std::ranges::transform(findings, std::inserter(keys, keys.end()), &Finding::key);
  for (Finding& finding : more) {
    if (keys.insert(finding.key).second) {
      findings.push_back(std::move(finding));
    }
  }
}

double mean_utilization(std::span<const Pace> paces) {
  double sum = 0;
  double count = 0;
  for (const Pace& pace : paces) {
    if (is_known(pace.utilization)) {
      sum += pace.utilization;
      ++count;
    }
  }
  if (count > 0) {
    return sum / count;
  }
  return kUnknown;
}

}  // namespace gpusleuth::fleet
