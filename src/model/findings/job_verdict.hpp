#pragma once

#include <span>
#include <string>

#include "model/reports/report.hpp"

// What rules and reports both need to know of the findings about a job.
namespace gpusleuth {

// A job's log has an unknown time zone, and may report a hang only when the job is cancelled. So the time of a failure
// there can differ by this many seconds from the time of its cause in the node's log.
inline constexpr double kJobTimeUncertainty = 2 * 86400;

// "rank 3", "ranks 9 and 14", "ranks 0-7 and 12". `ranks` is in rising order, and not empty.
std::string describe_ranks(std::span<const unsigned> ranks);

// Whether the finding says that a job's ranks wait for each other without end.
inline bool is_hang(const Finding& finding) {
  return finding.id == FindingId::job_rank_stuck || finding.id == FindingId::job_collective_mismatch;
}

// Whether it is a warning or worse that says why a job ended or hangs, and does not follow from another finding.
bool explains_a_failed_job(const Finding& finding);

// Whether the report's inputs are all a job's own: its output, flight recorders and the like, and nothing of a node.
bool has_only_job_inputs(const Report& report);

}  // namespace gpusleuth
