// Turns the time breakdown of each job into findings.

#include "analysis/causes/advice.hpp"
#include "analysis/conclusion.hpp"
#include "analysis/serving/served_gpus.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

// All the time that one cause took of one job, or of one GPU.
struct CauseTime {
  TimeBreakdown breakdown;
  double whole_seconds = 0;        // the judged time of which it is a share
  EntityPointer gpu;               // the GPU at fault; null if the cause is the whole job's
  std::vector<std::string> names;  // the GPUs on which it took a quarter of the time or more
  double hung_seconds = 0;         // up to now
  double longest_seconds = 0;      // on one GPU
  size_t job_periods = 0;          // how many GPUs the job has used on this host
};

// Simulations compute in FP32 too, and have no use for tensor cores. A framework, or some tensor activity, shows a job
// that multiplies matrices.
bool trains_in_fp32(const CauseDetails& details) {
  return details.leaf == "fp32" &&
         (!details.job.trait(traits::kFramework).empty() || details.means[Signal::tensor_active] >= 0.005);
}

// Whether the cause is a problem for an inference server too. The other causes merely describe a server that has few
// requests, or that makes its tokens one by one.
bool is_fault_of_a_server(Id id) {
  return id == Id::cause_throttled || id == Id::cause_hang || id == Id::cause_memory_pressure ||
         id == Id::cause_shared_gpu;
}

Severity severity_of(const Cause& cause, const CauseTime& account, const CauseDetails& details, bool has_gpus) {
  constexpr double kSignificantShare = 0.25;
  constexpr double kSignificantLoss = 0.1;

  if (cause.id == Id::cause_hang) {
    if (account.hung_seconds >= kLongestCollective) {
      return Severity::critical;
    }
    return Severity::warning;
  }
  if (cause.blame == Blame::nobody) {
    return Severity::info;
  }
  // Where no loss can be measured, a clear limit is enough.
  const bool loses = cause.lost >= kSignificantLoss || !has_gpus || cause.id == Id::cause_memory_bound ||
                     cause.id == Id::cause_throttled || trains_in_fp32(details);
  if (cause.share >= kSignificantShare && loses) {
    return Severity::warning;
  }
  return Severity::info;
}

Subject subject_of_cause(const CauseTime& account, const std::string& workload, bool has_gpus) {
  if (account.gpu) {
    return subject_of(*account.gpu);
  }
  if (has_gpus || !workload.empty()) {
    return {"workload", {}, "", workload};
  }
  return {"host"};
}

std::string summary_of_cause(const Leaf& leaf, const Cause& cause, const CauseTime& account) {
  if (cause.id == Id::cause_hang) {
    return fmt::format("{}, for {}", leaf.words,
                       rough_duration(std::max(account.longest_seconds, account.hung_seconds)));
  }
  std::string summary = fmt::format("{}, for {:.0f}% of the time", leaf.words, 100 * cause.share);
  if (!leaf.caveat.empty()) {
    summary += fmt::format("; {}", leaf.caveat);
  }
  return summary;
}

// Reports one cause, unless it took very little time. The path that took the most time speaks for it.
void report_account(const HostReporter& reporter, const std::string& workload, Id id, const CauseTime& account,
                    bool has_gpus) {
  constexpr double kSmallestShare = 0.02;
  Tally all;
  for (const auto& [path, tally] : account.breakdown.tallies) {
    all.add(tally);
  }
  if (all.seconds < kSmallestShare * account.whole_seconds && id != Id::cause_hang) {
    return;
  }
  const auto& [path, usual] =
      *std::ranges::max_element(account.breakdown.tallies, {}, [](const auto& entry) { return entry.second.seconds; });
  // Several paths may lead to the same end.
  CompactValueMeans means;
  for (const auto& [other, tally] : account.breakdown.tallies) {
    if (other.leaf == path.leaf) {
      means.add(tally.values);
    }
  }
  CauseDetails details{
      .leaf = path.leaf->name, .means = means.get(), .job = reporter.recorded_job(), .measures = usual.measures.get()};
  if (usual.disk) {
    details.disk = *usual.disk;
  }
  Cause cause{.id = id,
              .blame = path.leaf->blame,
              .seconds = all.seconds,
              .share = all.seconds / account.whole_seconds,
              .lost = all.lost_seconds / account.whole_seconds};
  cause.path = explain_path(path, details.measures);
  advise(details, cause);

  std::vector<std::string> evidence = evidence_for(id, details);
  if (id == Id::cause_straggler && !evidence.empty()) {
    evidence.front() = fmt::format("the other GPUs lose {:.0f}% of their time; their readings: {}",
                                   100 * details.measures[Measure::held_back], evidence.front());
  } else if (id == Id::cause_hang) {
    evidence.push_back(
        fmt::format("a kernel keeps running but does no work; this was first seen {}", reporter.at(all.first)));
  }
  if (!account.gpu && !account.names.empty() && account.names.size() < account.job_periods) {
    evidence.push_back(fmt::format("mostly on GPU {}", join(account.names, ", ")));
  }
  Finding& finding =
      reporter.report(id, severity_of(cause, account, details, has_gpus), subject_of_cause(account, workload, has_gpus),
                      summary_of_cause(*path.leaf, cause, account), evidence, all.first, all.last);
  if (account.gpu && !workload.empty()) {
    finding.key += "#" + workload;
  }
  finding.action = cause.advice.front();
  cause.key = finding.key;
  reporter.analysis.causes.push_back(std::move(cause));
}

// Causes that are each too small for a warning can waste much between them. The largest of them then becomes a warning.
void weigh_together(Analysis& analysis, size_t first_cause, double job_seconds) {
  constexpr double kSignificantWaste = 0.25;
  const auto causes = std::span(analysis.causes).subspan(first_cause);
  const auto findings = std::span(analysis.report.findings).last(causes.size());
  const auto lost_seconds = [](const Cause& cause) -> double {
    if (cause.blame == Blame::nobody) {
      return 0;
    }
    return cause.lost / cause.share * cause.seconds;
  };
  double lost = 0;
  std::ranges::for_each(causes, [&](const Cause& cause) { lost += lost_seconds(cause); });
  if (!causes.empty() && lost >= kSignificantWaste * job_seconds &&
      std::ranges::all_of(findings, [](const Finding& f) { return f.severity == Severity::info; })) {
    findings[static_cast<size_t>(std::ranges::max_element(causes, {}, lost_seconds) - causes.begin())].severity =
        Severity::warning;
  }
}

// One job's part of a host's time.
struct JobPeriods {
  std::vector<const JobPeriod*> judged;  // those that have time to judge
  size_t with_tallies = 0;
};

// Returns the GPU that a cause is reported on, or null for a cause of the whole job.
EntityPointer gpu_at_fault(Id id, const EntityPointer& gpu, const Tally& tally) {
  if (id == Id::cause_throttled) {
    return gpu;
  }
  if (id == Id::cause_straggler) {
    return tally.straggler;
  }
  return nullptr;
}

void report_job(const HostReporter& reporter, const std::string& workload, const JobPeriods& periods) {
  double job_seconds = 0;
  std::map<std::pair<Id, std::string>, CauseTime> accounts;
  for (const JobPeriod* period : periods.judged) {
    const EntityPointer& gpu = period->track->entity;
    const double gpu_seconds = period->breakdown.judged_seconds();
    job_seconds += gpu_seconds;
    std::map<CauseTime*, double> own;
    for (const auto& [path, tally] : period->breakdown.tallies) {
      const Id id = path.leaf->cause.value_or(Id::cause_busy);
      if (is_served(*gpu) && !is_fault_of_a_server(id)) {
        continue;
      }
      const EntityPointer culprit = gpu_at_fault(id, gpu, tally);
      std::string culprit_name;
      if (culprit) {
        culprit_name = culprit->name;
      }
      CauseTime& account = accounts[{id, culprit_name}];
      account.breakdown.tallies[path].add(tally);
      account.gpu = culprit;
      account.hung_seconds = std::max(account.hung_seconds, period->track->hung_seconds());
      own[&account] += tally.seconds;
    }
    for (const auto& [account, seconds] : own) {
      account->whole_seconds += gpu_seconds;
      account->longest_seconds = std::max(account->longest_seconds, seconds);
      if (seconds >= 0.25 * gpu_seconds) {
        account->names.push_back(gpu->name);
      }
    }
  }
  const size_t first_cause = reporter.analysis.causes.size();
  for (auto& [key, account] : accounts) {
    account.job_periods = periods.with_tallies;
    if (key.first != Id::cause_throttled) {
      account.whole_seconds = job_seconds;
    }
    // On a node that is watched, a hang counts only while it lasts.
    if (key.first != Id::cause_hang || !reporter.settings.horizon || account.hung_seconds > 0) {
      report_account(reporter, workload, key.first, account, true);
    }
  }
  weigh_together(reporter.analysis, first_cause, job_seconds);
}

// Reports another job on the same GPU. The GPU's counters are then those of both jobs, so the causes from `first_cause`
// on are in doubt and become mere information.
void report_shared_gpu(const HostReporter& reporter, size_t first_cause) {
  constexpr double kSmallestShare = 0.1;
  const EntityPointer job = reporter.track.job();
  double others = kUnknown;
  for (const auto& [key, other] : reporter.track.others) {
    if (other.entity == job) {
      others = std::min(other.windows.whole.get()[Signal::job_gpu_others], 1.0);
    }
  }
  if (job == nullptr || is_unknown_or_below(others, kSmallestShare) || !reporter.has_gpu_time()) {
    return;
  }
  Analysis& analysis = reporter.analysis;
  for (Finding& finding : std::span(analysis.report.findings).last(analysis.causes.size() - first_cause)) {
    if (finding.layer == Layer::app && finding.id != Id::cause_hang) {
      finding.severity = Severity::info;
    }
  }
  Cause cause{.id = Id::cause_shared_gpu, .blame = Blame::node, .share = others, .lost = others};
  advise({.job = *job}, cause);
  Finding& finding = reporter.report(
      cause.id, Severity::warning, {"workload", {}, "", job->workload},
      fmt::format("another job uses the same GPU, for {:.0f}% of the time", 100 * others),
      {"The driver shows work by processes that are not the job's. Two processes take turns on a GPU, so each of the "
       "job's kernels takes longer."},
      reporter.track.life.first_time, reporter.track.life.last_time);
  finding.action = cause.advice.front();
  cause.key = finding.key;
  analysis.causes.push_back(std::move(cause));
}

}  // namespace

void report_causes(const HostReporter& reporter) {
  std::map<std::string_view, JobPeriods> jobs;
  for (const JobPeriod& period : reporter.periods) {
    if (period.breakdown.tallies.empty()) {
      continue;
    }
    JobPeriods& job = jobs[period.track->entity->workload];
    ++job.with_tallies;
    if (period.breakdown.judged_seconds() > 0) {
      job.judged.push_back(&period);
    }
  }
  const size_t first_cause = reporter.analysis.causes.size();
  for (const auto& [workload, periods] : jobs) {
    report_job(reporter, std::string(workload), periods);
  }
  report_shared_gpu(reporter, first_cause);

  // A host without GPUs in use has causes of its own.
  const TimeBreakdown& host = reporter.host_alone;
  std::map<Id, CauseTime> accounts;
  for (const auto& [path, tally] : host.tallies) {
    if (const auto cause = path.leaf->cause) {
      accounts[*cause].breakdown.tallies[path].add(tally);
      accounts[*cause].whole_seconds = host.judged_seconds();
    }
  }
  for (const auto& [id, account] : accounts) {
    report_account(reporter, reporter.recorded_job().workload, id, account, false);
  }
}

}  // namespace gpusleuth::analysis
