#pragma once

#include "model/reports/report.hpp"

namespace gpusleuth::doctor {

// Adds to the report the first cause of each failure in the jobs' logs, and its consequences, all with their keys.
// What the report already holds of the same failure, from NCCL's lines, flight recorders or stacks, is linked to it.
void judge_job_logs(const JobFacts& jobs, Report& report);

}  // namespace gpusleuth::doctor
