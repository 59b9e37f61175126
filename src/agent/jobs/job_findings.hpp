#pragma once

// Turns what `run` has seen inside its job into findings.

#include "model/facts/facts.hpp"

namespace gpusleuth {

// Runs doctor's rules on the facts of one job. With `is_local`, the findings name no host, since the job's output may
// call this host by a container's name. A hang keeps its host, which may be another node.
std::vector<Finding> judge_job_facts(Facts facts, bool is_local);

// If the job or one of its processes died of SIGKILL, adds the out-of-memory kill as the cause. `kills` is by how much
// the oom_kill count of the job's cgroup rose just before the end. It does nothing if no SIGKILL is known.
void explain_by_oom_kills(std::vector<Finding>& findings, int exit_status, double kills);

}  // namespace gpusleuth
