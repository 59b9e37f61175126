#pragma once

#include <span>
#include <string>

#include "model/reports/report.hpp"

// What rules and reports both need to know of the findings about a job.
namespace gpusleuth {

// Seconds by which a failure's time in a job's log may differ from that of its cause in the node's.
inline constexpr double kDoubtOfJobTime = 2 * 86400;

// "rank 3", "ranks 9 and 14", "ranks 0-7 and 12". `ranks` is in rising order, and not empty.
std::string describe_ranks(std::span<const unsigned> ranks);

inline bool is_hang(const Finding& finding) {
  return finding.id == FindingId::job_rank_stuck || finding.id == FindingId::job_collective_mismatch;
}

// Whether it is an alarm that says why a job ended or stands still, and follows from nothing else.
bool explains_a_failed_job(const Finding& finding);

// Whether the report's inputs are all a job's own: its output, flight recorders and the like, and nothing of a node.
bool is_of_jobs_alone(const Report& report);

}  // namespace gpusleuth
