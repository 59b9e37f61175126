#pragma once

// Slurm is reached through scontrol and squeue, as they are found on PATH, so that any version and way of signing in
// works. Each call ends within 10 s. An error quotes what the command said.

#include <string>
#include <vector>

#include "base/error.hpp"
#include "formats/cluster/slurm_answers.hpp"

namespace gpusleuth::acting {

Result<std::vector<SlurmNode>> show_slurm_nodes();
Result<SlurmNode> show_slurm_node(const std::string& name);

// Each change is like "State=DRAIN". Slurm makes them all in one step.
Status update_slurm_node(const std::string& name, const std::vector<std::string>& changes);

Result<SlurmJob> show_slurm_job(const std::string& id);
Status requeue_slurm_job(const SlurmJob& job);

// slurmd gives its scripts no PATH, and its health check no SLURM_CONF. If this process descends from slurmd, this puts
// the folder of that slurmd's commands first on PATH, and names its configuration. Call it before any thread starts.
void use_the_slurm_that_started_us();

}  // namespace gpusleuth::acting
