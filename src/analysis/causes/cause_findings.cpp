// The ledgers of each job, as findings.

#include "analysis/causes/advice.hpp"
#include "analysis/conclusion.hpp"
#include "analysis/serving/served_gpus.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

// All that one cause took of one job, or of one GPU.
struct Account {
  Ledger ledger;
  double whole_seconds = 0;
  EntityPointer gpu;  // where it concerns one
  std::vector<std::string> names;
  double hung_seconds = 0;     // up to now
  double longest_seconds = 0;  // on one GPU
};

// Simulations compute in FP32 too, and have no use for tensor cores. A framework, or some tensor activity, shows a job
// that multiplies matrices.
bool trains_in_fp32(const Situation& situation) {
  return situation.leaf == "fp32" &&
         (!situation.job.trait(traits::kFramework).empty() || situation.means[Signal::tensor_active] >= 0.005);
}

// The other causes describe a server that has few requests, or that makes tokens one by one.
bool is_fault_of_a_server(Id id) {
  return id == Id::cause_throttled || id == Id::cause_hang || id == Id::cause_memory_pressure ||
         id == Id::cause_shared_gpu;
}

Severity severity_of(const Cause& cause, const Account& account, const Situation& situation, bool has_gpus) {
  constexpr double kTellingShare = 0.25;
  constexpr double kTellingLoss = 0.1;

  if (cause.id == Id::cause_hang) {
    if (account.hung_seconds >= kLongestCollective) {
      return Severity::critical;
    }
    return Severity::warning;
  }
  if (cause.blame == Blame::nobody) {
    return Severity::info;
  }
  // No loss is measured for these, but the limit is plain.
  const bool loses = cause.lost >= kTellingLoss || !has_gpus || cause.id == Id::cause_memory_bound ||
                     cause.id == Id::cause_throttled || trains_in_fp32(situation);
  if (cause.share >= kTellingShare && loses) {
    return Severity::warning;
  }
  return Severity::info;
}

void report_account(const Draft& draft, const std::string& workload, Id id, const Account& account, bool has_gpus) {
  constexpr double kSmallestShare = 0.02;
  Tally all;
  for (const auto& [path, tally] : account.ledger.tallies) {
    all.add(tally);
  }
  if (all.seconds < kSmallestShare * account.whole_seconds && id != Id::cause_hang) {
    return;
  }
  const auto& [path, usual] =
      *std::ranges::max_element(account.ledger.tallies, {}, [](const auto& entry) { return entry.second.seconds; });
  // Several paths may lead to the same end.
  CompactValueMeans means;
  for (const auto& [other, tally] : account.ledger.tallies) {
    if (other.leaf == path.leaf) {
      means.add(tally.values);
    }
  }
  const Situation situation{path.leaf->name, means.get(), draft.track.job() ? *draft.track.job() : Entity(),
                            usual.disk ? *usual.disk : Entity(), usual.measures.get()};
  Cause cause{.id = id,
              .blame = path.leaf->blame,
              .seconds = all.seconds,
              .share = all.seconds / account.whole_seconds,
              .lost = all.lost_seconds / account.whole_seconds};
  cause.path = retrace(path, situation.measures);
  advise(situation, cause);

  std::vector<std::string> evidence = evidence_for(id, situation);
  if (id == Id::cause_straggler && !evidence.empty()) {
    evidence.front() = fmt::format("the others lose {:.0f}% of their time: {}",
                                   100 * situation.measures[Measure::held_back], evidence.front());
  } else if (id == Id::cause_hang) {
    evidence.push_back(fmt::format("it runs a kernel and does no work, first {}", draft.at(all.first)));
  }
  const size_t in_job = static_cast<size_t>(std::ranges::count_if(draft.periods, [&](const JobPeriod& period) {
    return period.track->entity->workload == workload && !period.ledger.tallies.empty();
  }));
  if (!account.gpu && !account.names.empty() && account.names.size() < in_job) {
    evidence.push_back(fmt::format("mostly on GPU {}", join(account.names, ", ")));
  }
  const Subject subject = account.gpu ? subject_of(*account.gpu)
                                      : Subject{has_gpus || !workload.empty() ? "workload" : "host", {}, "", workload};
  const std::string span = id == Id::cause_hang
                               ? rough_duration(std::max(account.longest_seconds, account.hung_seconds))
                               : fmt::format("{:.0f}% of the time", 100 * cause.share);
  Finding& finding = draft.report(id, severity_of(cause, account, situation, has_gpus), subject,
                                  fmt::format("{}, for {}", path.leaf->words, span), evidence, all.first, all.last);
  if (account.gpu && !workload.empty()) {
    finding.key += "#" + workload;
  }
  finding.action = cause.advice.front();
  cause.key = finding.key;
  draft.analysis.causes.push_back(std::move(cause));
}

// Causes that are each too small for a warning can waste much between them.
void weigh_together(Analysis& analysis, size_t first_cause, double job_seconds) {
  constexpr double kTellingWaste = 0.25;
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
  if (!causes.empty() && lost >= kTellingWaste * job_seconds &&
      std::ranges::all_of(findings, [](const Finding& f) { return f.severity == Severity::info; })) {
    findings[static_cast<size_t>(std::ranges::max_element(causes, {}, lost_seconds) - causes.begin())].severity =
        Severity::warning;
  }
}

void report_job(const Draft& draft, const std::string& workload, const std::vector<const JobPeriod*>& periods) {
  double job_seconds = 0;
  std::map<std::pair<Id, std::string>, Account> accounts;
  for (const JobPeriod* period : periods) {
    const EntityPointer& gpu = period->track->entity;
    const double gpu_seconds = period->ledger.judged_seconds();
    job_seconds += gpu_seconds;
    std::map<Account*, double> own;
    for (const auto& [path, tally] : period->ledger.tallies) {
      const Id id = path.leaf->cause.value_or(Id::cause_busy);
      if (is_served(*gpu) && !is_fault_of_a_server(id)) {
        continue;
      }
      const EntityPointer culprit =
          id == Id::cause_throttled ? gpu : (id == Id::cause_straggler ? tally.straggler : nullptr);
      Account& account = accounts[{id, culprit ? culprit->name : ""}];
      account.ledger.tallies[path].add(tally);
      account.gpu = culprit;
      account.hung_seconds = std::max(account.hung_seconds, period->track->hung_seconds());
      own[&account] += tally.seconds;
    }
    for (const auto& [account, seconds] : own) {
      account->whole_seconds += gpu_seconds;
      account->longest_seconds = std::max(account->longest_seconds, seconds);
      account->names.insert(account->names.end(), seconds >= 0.25 * gpu_seconds ? 1 : 0, gpu->name);
    }
  }
  const size_t first_cause = draft.analysis.causes.size();
  for (auto& [key, account] : accounts) {
    if (key.first != Id::cause_throttled) {
      account.whole_seconds = job_seconds;
    }
    // On a node that is watched, a hang counts only while it lasts.
    if (key.first != Id::cause_hang || !draft.settings.horizon || account.hung_seconds > 0) {
      report_account(draft, workload, key.first, account, true);
    }
  }
  weigh_together(draft.analysis, first_cause, job_seconds);
}

// The counters are then those of both jobs, so no other cause is sure.
void report_shared_gpu(const Draft& draft, size_t first_cause) {
  constexpr double kSmallestShare = 0.1;
  const EntityPointer job = draft.track.job();
  double others = kUnknown;
  for (const auto& [key, other] : draft.track.others) {
    if (other.entity == job) {
      others = std::min(other.windows.whole.get()[Signal::job_gpu_others], 1.0);
    }
  }
  if (job == nullptr || !(others >= kSmallestShare) || !draft.has_gpu_time()) {
    return;
  }
  Analysis& analysis = draft.analysis;
  for (Finding& finding : std::span(analysis.report.findings).last(analysis.causes.size() - first_cause)) {
    if (finding.layer == Layer::app && finding.id != Id::cause_hang) {
      finding.severity = Severity::info;
    }
  }
  Cause cause{.id = Id::cause_shared_gpu, .blame = Blame::node, .share = others, .lost = others};
  advise({.job = *job}, cause);
  Finding& finding = draft.report(
      cause.id, Severity::warning, {"workload", {}, "", job->workload},
      fmt::format("another job uses the same GPU, for {:.0f}% of the time", 100 * others),
      {"The driver shows work by processes that are not the job's. Two processes take turns on a GPU, so each of the "
       "job's kernels takes longer."},
      draft.track.life.first_time, draft.track.life.last_time);
  finding.action = cause.advice.front();
  cause.key = finding.key;
  analysis.causes.push_back(std::move(cause));
}

}  // namespace

void report_causes(const Draft& draft) {
  std::map<std::string, std::vector<const JobPeriod*>> jobs;
  for (const JobPeriod& period : draft.periods) {
    if (period.ledger.judged_seconds() > 0) {
      jobs[period.track->entity->workload].push_back(&period);
    }
  }
  const size_t first_cause = draft.analysis.causes.size();
  for (const auto& [workload, periods] : jobs) {
    report_job(draft, workload, periods);
  }
  report_shared_gpu(draft, first_cause);

  const Ledger& host = draft.host_alone;
  std::map<Id, Account> accounts;
  for (const auto& [path, tally] : host.tallies) {
    if (const auto cause = path.leaf->cause) {
      accounts[*cause].ledger.tallies[path].add(tally);
      accounts[*cause].whole_seconds = host.judged_seconds();
    }
  }
  for (const auto& [id, account] : accounts) {
    report_account(draft, draft.track.job() ? draft.track.job()->workload : "", id, account, false);
  }
}

}  // namespace gpusleuth::analysis
