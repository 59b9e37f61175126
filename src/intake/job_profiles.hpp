#pragma once

#include "analysis/profile/sample_sums.hpp"
#include "model/facts/facts.hpp"

namespace gpusleuth {

// Turns what `run` has sampled on one host into profiles. A live job and a recording both go through it, so that they
// give the same result.
class JobProfiles {
 public:
  // Only what lies between the two Unix times counts.
  explicit JobProfiles(std::optional<double> since = {}, std::optional<double> until = {})
      : since_(since), until_(until) {}

  // Give it all records, in order, since each builds on those before. After a damaged one, the rest are ignored.
  void add(const StackRecord& record);

  // Whether the job's start, which the profile leaves out, is over.
  [[nodiscard]] bool is_past_warm_up() const { return sums_.is_past_warm_up(); }

  // Returns one profile of the sampled stacks, if there are any, and each rank's latest timeline. `job` becomes
  // Profile::job.
  [[nodiscard]] SharedList<Profile> profiles(const std::string& job = "") const;

  // Why records were ignored, or "" if none were.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  [[nodiscard]] bool is_wanted(int64_t start_ms, int64_t end_ms) const;
  void add_timeline(const CapturedTimeline& timeline);

  std::optional<double> since_;
  std::optional<double> until_;
  analysis::SampleSums sums_;
  std::map<RankId, std::shared_ptr<const Profile>> timelines_;
  std::string problem_;
};

}  // namespace gpusleuth
