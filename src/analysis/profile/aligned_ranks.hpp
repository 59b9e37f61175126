#pragma once

// Ranks start their profilers at different times, and the early ones then wait for the others in their first
// collective. That wait is not the job's.

#include "analysis/profile/job_time.hpp"

namespace gpusleuth::analysis {

// One GPU's account without that wait.
struct AlignedRank {
  const TimeAccount* account = nullptr;
  double start_wait = 0;  // the seconds of the account's `comm` that are owed to an early start

  // Shares of the time without that wait.
  [[nodiscard]] double share(double seconds) const { return seconds / (account->seconds - start_wait); }
  [[nodiscard]] double comm_share() const { return share(account->comm - start_wait); }
};

// Returns the GPUs that ran collectives. The list is empty unless they can be ranks of one job at one time. They point
// into `job`.
std::vector<AlignedRank> align_ranks(const JobTime& job);

}  // namespace gpusleuth::analysis
