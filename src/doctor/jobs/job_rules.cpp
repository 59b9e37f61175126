#include "doctor/jobs/job_rules.hpp"

#include "doctor/jobs/collective_findings.hpp"
#include "doctor/jobs/log_rules.hpp"
#include "doctor/jobs/stack_rules.hpp"
#include "doctor/serving/server_rules.hpp"

namespace gpusleuth::doctor {

Finding job_finding(FindingId id, std::string summary, std::vector<Evidence> evidence) {
  const FindingInfo& about = info(id);
  return {id,           Severity::warning,         {"workload"}, std::move(summary), std::move(evidence),
          about.remedy, std::string(about.action), about.layer};
}

Finding mismatch_finding(std::string summary, std::vector<Evidence> evidence) {
  Finding finding = job_finding(FindingId::job_collective_mismatch, std::move(summary), std::move(evidence));
  finding.blame = Blame::code;
  finding.retry_can_help = false;
  return finding;
}

void judge_jobs(Report& report) {
  JobFacts jobs;
  for (const HostReport& host : report.hosts) {
    jobs.absorb(host.facts.jobs);
  }
  if (jobs.empty()) {
    return;
  }
  std::vector<Finding> findings = judge_flight_records_and_ras(jobs, report);
  judge_stacks(jobs, findings);
  for (Finding& finding : findings) {
    // A hint of a hang is no alarm, but neither is the job known to be healthy.
    if (finding.severity == Severity::info && finding.ended.empty()) {
      report.hosts.front().layer_results[Layer::app].is_inconclusive = true;
    }
    finding.key = finding.make_key();
    report.findings.push_back(std::move(finding));
  }
  judge_job_logs(jobs, report);
  judge_servers(report);
}

}  // namespace gpusleuth::doctor
