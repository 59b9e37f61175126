#pragma once

// The accounts of all of a job's GPUs together, and what the rules on them find.

#include <functional>
#include <span>

#include "analysis/profile/time_account.hpp"

namespace gpusleuth::analysis {

// It points into the profiles, which must outlive it.
struct JobTime {
  std::vector<TimeAccount> accounts;  // never empty; all are of GPUs, or none is
  double seconds = 0;                 // their sum
  std::map<FindingId, Charge> charges;

  explicit JobTime(std::vector<TimeAccount> all);

  [[nodiscard]] bool has_gpus() const { return accounts.front().gpu != nullptr || accounts.front().has_counters; }
  [[nodiscard]] bool is_sampled() const { return accounts.front().samples > 0; }

  // The sum over the accounts of some seconds, as a share of all the time.
  [[nodiscard]] double share(const std::function<double(const TimeAccount&)>& seconds_of) const;
  [[nodiscard]] double share(KernelClass kind) const;
  [[nodiscard]] double share(FindingId id) const;
};

// A finding in the making.
struct ProfileFinding {
  FindingId id{};
  Severity severity = Severity::warning;
  double share = 0;  // of the job's time
  double lost = 0;   // the share that would be saved without it, at most; 0 where a trace cannot tell
  std::string summary;
  std::vector<std::string> evidence;
  std::vector<std::string> advice;
  std::optional<CodeLocation> location;
  std::vector<unsigned> ranks;
  Blame blame = Blame::code;
};

// The GPU that the others wait for in their collectives.
struct Straggler {
  const TimeAccount* account = nullptr;
  ProfileFinding finding;
};

std::optional<Straggler> find_straggler(const JobTime& job);

// The rank whose host loses far more than the others' do, by sampled stacks.
std::optional<Straggler> find_slow_host(const JobTime& job);

// Fits a `code.` finding's advice to the framework and to the evidence.
void advise_on_code(const JobTime& job, const Charge& charge, ProfileFinding& finding);

// The `code.` findings. What a `straggler`, which may be null, loses is lost by all.
std::vector<ProfileFinding> find_host_losses(const JobTime& job, const TimeAccount* straggler);

// The `cause.` findings on what the GPUs did, but for a straggler.
std::vector<ProfileFinding> find_gpu_limits(const JobTime& job);

// "train.py:88 in step", from a frame as a profile names it. An installed package's path begins with its name.
std::string frame_in_words(std::string_view name);

// "38%".
std::string as_percent(double share);

// The name with the most time, but for the empty one. Null if there is none.
const SecondsByName::value_type* largest_named(const SecondsByName& names);

}  // namespace gpusleuth::analysis
