#pragma once

#include "model/findings/finding.hpp"

namespace gpusleuth::fleet {

// Makes one finding of what each node of a job says of it, and puts it under the node that is its cause.
void join_job_findings(std::vector<Finding>& findings);

}  // namespace gpusleuth::fleet
