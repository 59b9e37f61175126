#include "agent/jobs/job_findings.hpp"

#include <csignal>

#include "base/text.hpp"
#include "doctor/diagnose.hpp"
#include "doctor/jobs/job_rules.hpp"
#include "model/findings/job_verdict.hpp"

namespace gpusleuth {

std::vector<Finding> judge_job_facts(Facts facts, bool is_local) {
  if (facts.jobs.empty() && facts.nccl_logs.empty()) {
    return {};
  }
  Report report = doctor::apply_rules({std::move(facts)});
  doctor::judge_jobs(report);
  std::vector<Finding> findings = std::move(report.findings);
  // Keys stay as they are, since findings refer to each other by them. The Diagnoser makes them anew.
  for (Finding& finding : findings) {
    // A log's time has no zone, and the job's own readings tell better when it failed.
    finding.first = finding.last = std::nullopt;
    if (is_local && !is_hang(finding)) {
      finding.host.clear();
    }
  }
  return findings;
}

void explain_by_oom_kills(std::vector<Finding>& findings, int exit_status, double kills) {
  constexpr int kKilledStatus = 128 + SIGKILL;
  const Evidence count{"the job's cgroup", 0,
                       fmt::format("the oom_kill count of its cgroup rose by {:.0f} just before it ended", kills)};
  const auto first_cause = std::ranges::find_if(findings, [](const Finding& finding) {
    return finding.caused_by.empty() && finding.severity > Severity::info &&
           (finding.id == FindingId::job_host_oom || finding.id == FindingId::job_killed);
  });
  if (first_cause != findings.end() && first_cause->id == FindingId::job_host_oom) {
    first_cause->evidence.push_back(count);
    return;
  }
  if (first_cause == findings.end() && exit_status != kKilledStatus) {
    return;
  }
  Finding oom =
      doctor::job_finding(FindingId::job_host_oom, "the kernel killed the job for lack of host memory", {count});
  oom.blame = Blame::code;
  oom.retry_can_help = false;
  oom.key = oom.make_key();
  if (first_cause != findings.end()) {
    oom.summary = "the kernel killed one of the job's processes for lack of host memory";
    oom.ranks = first_cause->ranks;
    std::ranges::copy(first_cause->evidence, std::back_inserter(oom.evidence));
    first_cause->caused_by = oom.key;
  }
  findings.push_back(std::move(oom));
}

}  // namespace gpusleuth
