#pragma once

// The accounts of all of a job's GPUs together, and what the rules on them find.

#include <functional>
#include <span>

#include "analysis/profile/time_account.hpp"

namespace gpusleuth::analysis {

// The time of a whole job. It points into the profiles, which must outlive it.
struct JobTime {
  std::vector<TimeAccount> accounts;     // never empty; all are of GPUs, or none is
  double seconds = 0;                    // their sum
  std::map<FindingId, LostTime> losses;  // summed over the accounts

  explicit JobTime(std::vector<TimeAccount> all);

  [[nodiscard]] bool has_gpus() const { return accounts.front().gpu != nullptr || accounts.front().has_counters; }
  // Whether the accounts come from sampled stacks, and not from traces.
  [[nodiscard]] bool is_sampled() const { return accounts.front().samples > 0; }

  // The sum over the accounts of some seconds, as a share of all the time.
  [[nodiscard]] double share(const std::function<double(const TimeAccount&)>& seconds_of) const;
  [[nodiscard]] double share(KernelClass kind) const;
  [[nodiscard]] double share(FindingId id) const;
};

// What a rule on profiles has found. report_profiles() turns it into a Finding and a Cause.
struct ProfileFinding {
  FindingId id{};
  Severity severity = Severity::warning;
  double share = 0;  // of the job's time
  double lost = 0;   // the share that would be saved without it, at most; 0 where a trace cannot tell
  std::string summary;
  std::vector<std::string> evidence;
  std::vector<std::string> advice;  // never empty; the first is the finding's action
  std::optional<CodeLocation> location;
  std::vector<unsigned> ranks;
  Blame blame = Blame::code;
};

// The GPU that the others wait for in their collectives.
struct Straggler {
  const TimeAccount* account = nullptr;
  ProfileFinding finding;
};

// Finds it in the traces of several ranks, from how long each spends in collectives.
std::optional<Straggler> find_straggler(const JobTime& job);

// Finds it in sampled stacks, as the rank whose host loses far more time than the others' do.
std::optional<Straggler> find_slow_host(const JobTime& job);

// Sets a `code.` finding's advice, fitted to the framework and to the evidence.
void advise_on_code(const JobTime& job, const LostTime& loss, ProfileFinding& finding);

// Returns the `code.` findings. `straggler` may be null. What it loses is lost by all ranks, since they wait for it.
std::vector<ProfileFinding> find_host_losses(const JobTime& job, const TimeAccount* straggler);

// Returns the `cause.` findings on what the GPUs did in a trace, except for a straggler.
std::vector<ProfileFinding> find_gpu_limits(const JobTime& job);

// "train.py:88 in step", from a frame as a profile names it. An installed package's path begins with its name.
std::string format_frame(std::string_view name);

// "38%".
std::string as_percent(double share);

// Returns the entry with the most time, other than that of the empty name. Null if there is none.
const SecondsByName::value_type* largest_named(const SecondsByName& names);

}  // namespace gpusleuth::analysis
