#pragma once

#include "model/findings/job_verdict.hpp"

namespace gpusleuth::doctor {

// Judges the JobFacts of all the report's hosts together, and appends the findings, with their keys.
// Call it after the rules of each host, since it may replace or explain what those found in a job's log.
void judge_jobs(Report& report);

// A warning about a job, with the id's own layer, remedy and action, and as yet without a host or a key.
Finding job_finding(FindingId id, std::string summary, std::vector<Evidence> evidence);

// A job_finding() of ranks that disagree on a collective, which is the code's fault and recurs on a retry.
Finding mismatch_finding(std::string summary, std::vector<Evidence> evidence);

}  // namespace gpusleuth::doctor
