#include "analysis/profile/aligned_ranks.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace gpusleuth::analysis {
namespace {

// In seconds.
struct FirstCollective {
  double end = 0;  // from the GPU's first activity
  double length = 0;
};

FirstCollective find_first_collective(const TimeAccount& account) {
  std::set<NameId> others;  // so that each name is matched only once
  for (const GpuActivity& activity : account.gpu->activities) {
    if (others.insert(activity.name).second &&
        meaning_of(account.profile->names[activity.name]).kernel_class == KernelClass::collective) {
      return {static_cast<double>(activity.end - account.gpu->activities.front().start) / 1e9,
              static_cast<double>(activity.end - activity.start) / 1e9};
    }
  }
  return {};
}

}  // namespace

std::vector<AlignedRank> align_ranks(const JobTime& job) {
  std::vector<AlignedRank> ranks;
  std::set<std::optional<unsigned>> seen;
  for (const TimeAccount& account : job.accounts) {
    if (account.gpu == nullptr || account.comm <= 0) {
      continue;
    }
    const bool is_of_other_file = !ranks.empty() && account.profile != ranks.back().account->profile;
    if (!seen.insert(account.profile->rank).second && is_of_other_file) {
      return {};
    }
    ranks.push_back({&account});
  }
  // All leave a collective together, so its end shows who started when, even if their clocks disagree.
  std::vector<FirstCollective> firsts;
  double shortest = INFINITY;
  for (const AlignedRank& rank : ranks) {
    firsts.push_back(find_first_collective(*rank.account));
    shortest = std::min(shortest, firsts.back().end);
  }
  for (size_t at = 0; at < ranks.size(); ++at) {
    // Some of the time must be left, to take shares of.
    const double most = std::min(ranks[at].account->comm, 0.999 * ranks[at].account->seconds);
    ranks[at].start_wait = std::min({firsts[at].end - shortest, firsts[at].length, most});
  }
  return ranks;
}

}  // namespace gpusleuth::analysis
