#pragma once

#include "model/findings/job_verdict.hpp"

namespace gpusleuth::doctor {

// The entry point of the rules about jobs. It judges the JobFacts of all the report's hosts together, and appends the
// findings with their keys. Call it after apply_rules(), since it may replace or explain what those found in a job's
// log.
//
// The rules in this folder are grouped by what they read:
//   - A job's output: log_rules. Its events are split into incidents (log_incidents), each incident has a first cause
//     (first_cause) that becomes a finding (incident_findings), and the files of one job are merged (log_failures).
//   - PyTorch's flight recorder dumps: flight_rules.
//   - Reports of NCCL's RAS: ras_rules.
//   - Python stacks of a job that hangs: stack_rules.
void judge_jobs(Report& report);

// A warning about a job, with the id's own layer, remedy and action, and as yet without a host or a key.
Finding job_finding(FindingId id, std::string summary, std::vector<Evidence> evidence);

// A job_finding() of ranks that disagree on a collective, which is the code's fault and recurs on a retry.
Finding mismatch_finding(std::string summary, std::vector<Evidence> evidence);

}  // namespace gpusleuth::doctor
