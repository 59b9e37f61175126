#include "fleet/jobs/job_findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "model/reports/fleet_report.hpp"

namespace gpusleuth::fleet {
namespace {

using Id = FindingId;

bool is_across_nodes(const Finding& finding) {
  const bool is_jobs_own = finding.id == Id::cause_straggler && finding.subject.kind == "workload";
  return is_jobs_own || is_node_that_holds_job_back(finding);
}

bool explains(const Finding& cause, const Finding& other) {
  if (cause.id == Id::cause_hang) {
    return is_job_problem(other) && is_one_of(info(other.id).name, "cause.hang cause.idle job.slowdown");
  }
  if (other.id == Id::cause_straggler) {
    return other.host == cause.host;
  }
  return is_one_of(info(other.id).name, "cause.comm_bound cause.underfilled cause.starved job.slowdown");
}

// Replaces the findings of one id that the nodes of a job each report with the most severe of them.
void merge_nodes(std::vector<Finding>& findings) {
  constexpr size_t kMostNamed = 4;
  std::map<std::pair<std::string, Id>, std::vector<Finding>> alike;
  std::erase_if(findings, [&](const Finding& finding) {
    const bool joins = finding.subject.kind == "workload" && is_job_problem(finding) && !finding.workload.empty() &&
                       !is_across_nodes(finding);
    if (joins) {
      alike[{finding.workload, finding.id}].push_back(finding);
    }
    return joins;
  });
  for (auto& [key, all] : alike) {
    Finding& gravest = findings.emplace_back(std::ranges::max(all, {}, &Finding::severity));
    gravest.key = fmt::format("{}@{}", info(gravest.id).name, gravest.workload);
    gravest.subject.name = gravest.workload;
    if (all.size() > 1) {
      std::vector<std::string> hosts;
      std::ranges::transform(std::span(all).first(std::min(all.size(), kMostNamed)), std::back_inserter(hosts),
                             &Finding::host);
      Evidence nodes{.text = fmt::format("on {} nodes: {}", all.size(), join(hosts, ", "))};
      if (all.size() > kMostNamed) {
        nodes.text += " and more";
      }
      if (!gravest.evidence.empty()) {
        nodes.source = gravest.evidence.front().source;
      }
      gravest.evidence.push_back(std::move(nodes));
      gravest.host.clear();
    }
  }
}

}  // namespace

void join_job_findings(std::vector<Finding>& findings) {
  merge_nodes(findings);
  std::multimap<std::string_view, const Finding*> causes;
  for (const Finding& finding : findings) {
    if (is_across_nodes(finding) && finding.severity > Severity::info) {
      causes.emplace(finding.workload, &finding);
    }
  }
  for (Finding& finding : findings) {
    const auto [first, last] = causes.equal_range(finding.workload);
    for (auto cause = first; cause != last && finding.caused_by.empty() && !is_across_nodes(finding); ++cause) {
      if (explains(*cause->second, finding)) {
        finding.caused_by = cause->second->key;
      }
    }
  }
}

}  // namespace gpusleuth::fleet
