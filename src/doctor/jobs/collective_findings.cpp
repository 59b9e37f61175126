#include "doctor/jobs/collective_findings.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "doctor/jobs/flight_rules.hpp"
#include "doctor/jobs/ras_rules.hpp"
#include "model/jobs/flight_record.hpp"

namespace gpusleuth::doctor {
namespace {

constexpr size_t kMostCollectiveEvidence = 4;

// Which of two findings about one hang to keep. Of equals the first is kept, which is that of the dumps: they say more
// than RAS.
bool is_better(const Finding& one, const Finding& other) {
  const auto weight = [](const Finding& finding) {
    return std::pair(finding.severity, !finding.ranks.empty() || finding.id == FindingId::job_collective_mismatch);
  };
  return weight(one) > weight(other);
}

void merge_hang_findings(Finding& known, Finding other) {
  if (is_better(other, known)) {
    std::swap(known, other);
  }
  known.evidence.resize(std::min(known.evidence.size(), kMostCollectiveEvidence - 1));
  known.evidence.push_back(std::move(other.evidence.front()));
}

// A job can be dumped twice, as a pickle and as JSON, or for NCCL and for gloo.
void drop_repeats(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, is_better);
  std::set<std::pair<FindingId, std::vector<unsigned>>> seen;
  std::erase_if(findings, [&](const Finding& finding) { return !seen.emplace(finding.id, finding.ranks).second; });
}

void add_process(Finding& finding, const std::map<unsigned, RasProcess>& processes) {
  if (finding.ranks.size() != 1) {
    return;
  }
  if (const auto process = processes.find(finding.ranks.front()); process != processes.end()) {
    finding.summary += fmt::format(". Rank {} is {}", process->first, describe_process(process->second));
    finding.host = process->second.host;
  }
}

// The host that gave the dump of the rank at fault, or else any host that gave dumps or RAS reports. If that host has
// no name, the IP address from RAS is used.
std::string find_host(const Finding& finding, const Report& report) {
  std::optional<std::string> source_host;
  for (const HostReport& host : report.hosts) {
    const JobFacts& jobs = host.facts.jobs;
    const bool has_culprit =
        !finding.ranks.empty() && std::ranges::any_of(jobs.flight_records, [&](const auto& record) {
          return record->rank == finding.ranks.front();
        });
    if (has_culprit || (!source_host && (!jobs.flight_records.empty() || !jobs.ras_reports.empty()))) {
      source_host = host.facts.host;
    }
  }
  if (source_host.value_or("").empty() && !finding.host.starts_with("127.")) {
    return finding.host;
  }
  return source_host.value_or("");
}

void mark_layers(Report& report, const std::string& gap_of_dumps) {
  for (HostReport& host : report.hosts) {
    LayerResult& layer_result = host.layer_results[Layer::app];
    if (!host.facts.jobs.ras_reports.empty()) {
      layer_result.checked.emplace_back("NCCL's RAS");
    }
    if (host.facts.jobs.flight_records.empty()) {
      continue;
    }
    layer_result.checked.emplace_back("flight recorders");
    if (!gap_of_dumps.empty()) {
      layer_result.gaps.push_back(gap_of_dumps);
      layer_result.is_unproved = layer_result.is_inconclusive = true;
    }
  }
}

}  // namespace

std::vector<Finding> judge_flight_records_and_ras(const JobFacts& jobs, Report& report) {
  RasVerdict ras = judge_ras_reports(jobs.ras_reports);
  const bool has_timed_out = std::ranges::count(report.findings, FindingId::nccl_timeout, &Finding::id) > 0;
  FlightVerdict dumps = judge_flight_records(jobs.flight_records, has_timed_out);
  std::vector<Finding> findings = std::move(dumps.findings);
  drop_repeats(findings);
  mark_layers(report, dumps.gap);
  if (findings.size() == 1) {
    add_process(findings.front(), ras.processes);
  }
  // Nothing ties a dump to a communicator. We take them to show one hang if there is one of each, or the ranks are the
  // same.
  const size_t of_dumps = findings.size();
  for (Finding& finding : ras.findings) {
    const auto candidates = std::span(findings).first(of_dumps);
    const auto same = std::ranges::find_if(candidates, [&](const Finding& known) {
      return (of_dumps == 1 && ras.findings.size() == 1) || known.ranks == finding.ranks;
    });
    if (same == candidates.end()) {
      findings.push_back(std::move(finding));
    } else {
      merge_hang_findings(*same, std::move(finding));
    }
  }
  for (size_t at = 0; at < findings.size(); ++at) {
    Finding& finding = findings[at];
    finding.host = find_host(finding, report);
    finding.evidence.resize(std::min(finding.evidence.size(), kMostCollectiveEvidence));
    if (at > 0) {
      finding.variant = fmt::format("hang-{}", at + 1);
    }
  }
  return findings;
}

}  // namespace gpusleuth::doctor
