#pragma once

#include "model/findings/finding.hpp"

namespace gpusleuth::fleet {

// Merges the findings that the nodes of a job each report about it into one. If a straggler or a hung node explains a
// finding, that becomes its `caused_by`.
void join_job_findings(std::vector<Finding>& findings);

}  // namespace gpusleuth::fleet
