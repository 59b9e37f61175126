#pragma once

#include "analysis/hangs/ranks.hpp"
#include "model/jobs/stack_report.hpp"

namespace gpusleuth::analysis {

// Returns one report for each set of ranks that are in the same state at the same place. Those that do not wait come
// first. `states` are those of job.ranks. The caller fills in the reports' time, host and seconds.
std::vector<StackReport> group_by_stack(const JobRanks& job, std::span<const StackReport::State> states);

}  // namespace gpusleuth::analysis
