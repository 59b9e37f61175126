#pragma once

// From sampled stacks and a GPU's counters to the accounts that traces give too.

#include "analysis/profile/time_account.hpp"
#include "model/profiles/flame_graph.hpp"

namespace gpusleuth::analysis {

// Adds an account for each rank that has enough samples, and all samples to the flame graph. The profile must have
// sampled stacks, and outlive the accounts.
void account_for_samples(const Profile& profile, std::vector<TimeAccount>& accounts, FlameGraph& flame);

// Splits a rank's loss to launches or waits by a timeline of the same rank, which can tell apart what stacks cannot,
// such as the allocator's calls from launches. A timeline slows the job, so the size of the loss stays that of the
// counters.
void refine_by_timeline(TimeAccount& sampled, const TimeAccount& timeline);

}  // namespace gpusleuth::analysis
