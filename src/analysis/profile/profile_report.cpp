#include "analysis/profile/profile_report.hpp"

#include "analysis/profile/job_time.hpp"
#include "analysis/profile/sampled_account.hpp"
#include "base/text.hpp"
#include "model/findings/named_finding.hpp"
#include "model/profiles/profile_summary.hpp"

namespace gpusleuth::analysis {
namespace {

// Smaller shares are not listed.
constexpr double kSmallestShare = 0.005;

bool is_of_code(FindingId id) { return info(id).name.starts_with("code."); }

using Profiles = std::span<const std::shared_ptr<const Profile>>;

// Both are of one job. Either may be absent.
struct JobTimes {
  std::optional<JobTime> traced;
  std::optional<JobTime> sampled;
};

std::optional<JobTime> sum_accounts(std::vector<TimeAccount> accounts) {
  if (accounts.empty()) {
    return std::nullopt;
  }
  return JobTime(std::move(accounts));
}

// Sums up the sampled stacks, and adds them to the flame graph. A process without a GPU beside ranks with one only
// helps them, and is left out.
std::optional<JobTime> account_for_stacks(Profiles profiles, const std::optional<JobTime>& traced, FlameGraph& flame) {
  std::vector<TimeAccount> accounts;
  for (const auto& profile : profiles) {
    if (profile->sampled) {
      account_for_samples(*profile, accounts, flame);
    }
  }
  std::erase_if(accounts, [&](const TimeAccount& account) { return flame.has_gpu && !account.has_counters; });
  if (traced && traced->has_gpus()) {
    for (TimeAccount& account : accounts) {
      const auto timeline = std::ranges::find(traced->accounts, account.rank, &TimeAccount::rank);
      if (timeline != traced->accounts.end()) {
        refine_by_timeline(account, *timeline);
      }
    }
  }
  return sum_accounts(std::move(accounts));
}

std::optional<JobTime> account_for_traces(Profiles profiles, Analysis& analysis) {
  const bool has_gpus = std::ranges::any_of(profiles, [](const auto& profile) { return !profile->gpus.empty(); });
  std::vector<TimeAccount> accounts;
  std::vector<std::string_view> left_out;
  for (const auto& profile : profiles) {
    const size_t before = accounts.size();
    if (!has_gpus || !profile->gpus.empty()) {
      std::ranges::move(account_for(*profile), std::back_inserter(accounts));
    }
    if (accounts.size() == before) {
      left_out.emplace_back(profile->source);
    }
  }
  if (!left_out.empty()) {
    std::string names(left_out.front());
    if (left_out.size() > 1) {
      names += fmt::format(" and {} more", left_out.size() - 1);
    }
    analysis.notes.push_back(
        fmt::format("{} cannot be judged, because the GPU's activity is missing. Either the trace is cut off, or the "
                    "profiler could "
                    "not record the GPU, as when another profiler is running",
                    names));
  }
  return sum_accounts(std::move(accounts));
}

std::vector<ProfileSummary::Loss> list_losses(const JobTime& job) {
  std::vector<ProfileSummary::Loss> losses;
  for (const auto& [id, loss] : job.losses) {
    for (const auto& [frame, seconds] : loss.frames) {
      if (is_of_code(id) && seconds >= kSmallestShare * job.seconds) {
        losses.push_back({id, parse_frame(frame), seconds / job.seconds});
      }
    }
  }
  std::ranges::stable_sort(losses, std::greater(), &ProfileSummary::Loss::share);
  return losses;
}

ProfileSummary::Sampled summarise_samples(const JobTime& job) {
  return {.seconds = job.seconds / static_cast<double>(job.accounts.size()),
          .ranks = job.accounts.size(),
          .samples = static_cast<size_t>(std::lround(job.share(&TimeAccount::samples) * job.seconds)),
          .has_gpus = job.has_gpus(),
          .busy_share = job.share(&TimeAccount::compute)};
}

ProfileSummary summarise_traces(const JobTime& job) {
  const auto count = static_cast<double>(job.accounts.size());
  ProfileSummary summary{.seconds = job.seconds / count, .losses = list_losses(job)};
  ProfileSummary::Shares shares;
  double steps = 0;
  double step_seconds = 0;
  for (const TimeAccount& account : job.accounts) {
    summary.kernels += account.kernels;
    shares.compute += account.compute / account.seconds / count;
    shares.comm += account.comm / account.seconds / count;
    shares.copy += account.copy / account.seconds / count;
    shares.idle += account.idle / account.seconds / count;
    steps += static_cast<double>(account.steps);
    step_seconds += account.step_seconds;
  }
  if (steps > 0) {
    summary.step_seconds = step_seconds / steps;
  }
  if (job.has_gpus()) {
    summary.gpus = job.accounts.size();
    summary.shares = shares;
  }
  for (size_t kind = 0; kind < kKernelClassNames.size(); ++kind) {
    if (const double share = job.share(static_cast<KernelClass>(kind)); share >= kSmallestShare) {
      summary.kernel_classes.push_back({std::string(kKernelClassNames.at(kind)), share});
    }
  }
  std::ranges::stable_sort(summary.kernel_classes, std::greater(), &ProfileSummary::KernelClass::share);
  return summary;
}

ProfileFinding describe_healthy_trace(const JobTime& job) {
  const double share = job.share(&TimeAccount::compute);
  return {.id = FindingId::cause_busy,
          .severity = Severity::info,
          .share = share,
          .summary =
              fmt::format("the GPU computes for {} of the time, and the trace shows no large loss", as_percent(share)),
          .evidence = {fmt::format("It is idle for {} of the time.", as_percent(job.share(&TimeAccount::idle)))},
          .advice = {"Nothing needs to change on the host. More speed has to come from faster or fewer kernels."},
          .blame = Blame::nobody};
}

// Samples cover the whole run and do not slow it, so where there are some, the host's losses are theirs.
std::vector<ProfileFinding> apply_rules(const JobTimes& times, const JobTime& job) {
  constexpr double kBusy = 0.75;
  std::optional<Straggler> straggler;
  if (job.is_sampled()) {
    straggler = find_slow_host(job);
  } else {
    straggler = find_straggler(job);
  }
  const TimeAccount* slowest = nullptr;
  if (straggler) {
    slowest = straggler->account;
  }
  std::vector<ProfileFinding> found = find_host_losses(job, slowest);
  if (times.traced && times.traced->has_gpus()) {
    std::ranges::move(find_gpu_limits(*times.traced), std::back_inserter(found));
  }
  if (times.traced && job.is_sampled()) {
    std::erase_if(found, [](const ProfileFinding& one) { return one.id == FindingId::cause_starved; });
    if (!straggler) {
      straggler = find_straggler(*times.traced);
    }
  }
  if (straggler) {
    // The time in collectives is the wait for it.
    std::erase_if(found, [](const ProfileFinding& one) { return one.id == FindingId::cause_comm_bound; });
    found.push_back(std::move(straggler->finding));
  }
  if (std::ranges::count(found, Severity::warning, &ProfileFinding::severity) == 0 && !job.is_sampled() &&
      job.share(&TimeAccount::compute) >= kBusy) {
    found.push_back(describe_healthy_trace(job));
  }
  std::ranges::stable_sort(found, std::greater(),
                           [](const ProfileFinding& one) { return std::pair(is_of_code(one.id), one.share); });
  return found;
}

Finding to_finding(const ProfileFinding& found, const JobTime& job, const std::string& host) {
  const Profile& first = *job.accounts.front().profile;
  std::string source = first.source;
  if (job.accounts.back().profile != &first && !job.is_sampled()) {
    source = "the traces";
  }
  Finding finding = make_finding(found.id, found.severity, host, {"workload"}, found.summary, {}, "trace");
  finding.evidence.clear();
  for (const std::string& text : found.evidence) {
    finding.evidence.push_back({source, 0, text});
  }
  if (found.severity > Severity::info &&
      std::ranges::any_of(job.accounts, [](const TimeAccount& account) { return account.profile->is_partial; })) {
    finding.evidence.push_back({source, 0,
                                "Part of the trace is missing, and kernels that are missing look like lost time. "
                                "Confirm this with a whole trace."});
  }
  finding.action = found.advice.front();
  finding.location = found.location;
  finding.ranks = found.ranks;
  if (is_of_code(found.id)) {
    finding.blame = found.blame;
  }
  return finding;
}

bool has_python_frames(const TimeAccount& account) {
  return std::ranges::count(account.profile->names, ProfileName::Kind::python, &ProfileName::kind) > 0;
}

}  // namespace

std::vector<Finding> report_profiles(std::span<const std::shared_ptr<const Profile>> profiles, const std::string& host,
                                     Analysis& analysis) {
  // Readings over time cover more than a trace's few steps, so where there are some, the report's times are theirs.
  const bool is_alone = analysis.entities.empty();
  if (is_alone) {
    analysis.to_record.clear();
  }
  std::vector<std::shared_ptr<const Profile>> timelines;
  std::ranges::copy_if(profiles, std::back_inserter(timelines), [](const auto& profile) { return !profile->sampled; });
  JobTimes times{.traced = account_for_traces(timelines, analysis)};
  FlameGraph flame;
  times.sampled = account_for_stacks(profiles, times.traced, flame);
  if (!times.traced && flame.nodes.empty()) {
    return {};
  }
  ProfileSummary summary;
  if (times.traced) {
    summary = summarise_traces(*times.traced);
  }
  summary.timelines = std::move(timelines);
  if (!flame.nodes.empty()) {
    summary.sampled_stacks = std::move(flame);
  }
  if (times.sampled) {
    summary.sampled = summarise_samples(*times.sampled);
    summary.losses = list_losses(*times.sampled);
  }
  analysis.profile = std::make_shared<const ProfileSummary>(std::move(summary));
  const std::optional<JobTime>& judged = times.sampled ? times.sampled : times.traced;
  if (!judged) {
    return {};
  }
  const JobTime& job = *judged;
  if (is_alone) {
    analysis.seconds = analysis.profile->seconds;
    analysis.judged_seconds = job.seconds;
    analysis.steps_per_second = 1 / analysis.profile->step_seconds.value_or(kUnknown);
    analysis.cost.reset();
  }
  if (!job.has_gpus() && !job.is_sampled()) {
    analysis.notes.emplace_back(
        "the trace has no GPU activity, so it is judged by where the main thread's time goes. If the job uses a GPU, "
        "trace it with ProfilerActivity.CUDA too");
  }
  std::vector<Finding> findings;
  bool lacks_place = false;
  const double reported_seconds = is_alone ? job.seconds : 0;
  for (const ProfileFinding& found : apply_rules(times, job)) {
    findings.push_back(to_finding(found, job, host));
    analysis.causes.push_back({.key = findings.back().key,
                               .id = found.id,
                               .blame = found.blame,
                               .seconds = found.share * reported_seconds,
                               .share = found.share,
                               .lost = found.lost,
                               .advice = found.advice});
    lacks_place = lacks_place || (is_of_code(found.id) && found.severity > Severity::info && !found.location);
  }
  if (lacks_place && std::ranges::none_of(job.accounts, has_python_frames)) {
    analysis.to_record.emplace_back(
        "a trace with torch.profiler's with_stack=True, which names the place in your code");
  }
  return findings;
}

}  // namespace gpusleuth::analysis
