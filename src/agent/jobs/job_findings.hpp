#pragma once

// What `run` makes of all that it has seen inside its job.

#include "model/facts/facts.hpp"

namespace gpusleuth {

// What doctor would find in these facts of one job, which name no host. With `is_local` the findings name none either,
// since the output's name for this host may be a container's. Only a hang keeps its host, which may be another.
std::vector<Finding> judge_job_facts(Facts facts, bool is_local);

// Explains a SIGKILL, of the job or of one of its processes, by the kills for lack of memory that its cgroup counted
// just before the job's end. It does nothing where no SIGKILL is known.
void explain_by_oom_kills(std::vector<Finding>& findings, int exit_status, double kills);

}  // namespace gpusleuth
