#pragma once

#include "analysis/profile/sample_sums.hpp"
#include "model/facts/facts.hpp"

namespace gpusleuth {

// Turns what `run` has sampled on one host into profiles, live and from a recording alike.
class JobProfiles {
 public:
  // Only what lies between the two Unix times counts.
  explicit JobProfiles(std::optional<double> since = {}, std::optional<double> until = {})
      : since_(since), until_(until) {}

  // All records must come, in order. After one that is damaged, the rest are passed over.
  void add(const StackRecord& record);

  [[nodiscard]] bool is_past_warm_up() const { return sums_.is_past_warm_up(); }

  // The sampled stacks, and each rank's latest timeline. `job` is for Profile::job.
  [[nodiscard]] SharedList<Profile> profiles(const std::string& job = "") const;

  // Why records were passed over; empty if none were.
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
