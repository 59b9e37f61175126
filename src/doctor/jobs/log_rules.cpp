// Puts the logs' failures into the report, and links them with what the other rules have found.

#include "doctor/jobs/log_rules.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "doctor/jobs/collective_stalls.hpp"
#include "doctor/jobs/incident_findings.hpp"
#include "doctor/jobs/job_rules.hpp"
#include "doctor/jobs/log_failures.hpp"
#include "doctor/jobs/log_index.hpp"
#include "doctor/jobs/training_rules.hpp"

namespace gpusleuth::doctor {
namespace {

using Id = FindingId;
using Outcome = Incident::Outcome;

bool is_nccl_failure(const Finding& finding) {
  return finding.id == Id::nccl_error || finding.id == Id::nccl_timeout || finding.id == Id::nccl_ib_error;
}

bool quotes(const Finding& finding, const JobLog& log) {
  return std::ranges::count(finding.evidence, log.source, &Evidence::source) > 0;
}

// The last error that did not end the job, as information. If the job failed, only an error of an earlier attempt is of
// interest.
std::optional<Finding> describe_past_error(const JobLog& log, std::span<const Incident> incidents, bool has_failed) {
  const auto last = std::find_if(incidents.rbegin(), incidents.rend(), [&](const Incident& incident) {
    const LogEvent& cause = *incident.cause;
    const bool is_notable = cause.is_exception || (strength_of(cause) == Strength::cause && !is_often_harmless(cause));
    return incident.outcome == Outcome::superseded || (!has_failed && is_notable);
  });
  if (last == incidents.rend() || log.exit_status == 0) {
    return std::nullopt;
  }
  Finding finding = describe_cause(log, *last);
  const size_t line = last->cause->from.line;
  if (last->outcome == Outcome::superseded) {
    finding.end(fmt::format("this error is in line {}, and a later attempt or program has run since", line));
  } else {
    finding.end(fmt::format("the log goes on after this error in line {}", line));
  }
  return finding;
}

std::optional<Finding> describe_closing_error(const JobLog& log) {
  if (!log.closing_error || log.exit_status) {
    return std::nullopt;
  }
  Finding finding = job_finding(Id::job_failed, "the log ends with an error, and does not show whether the job failed",
                                {*log.closing_error});
  finding.severity = Severity::info;
  finding.action = "Read that line, and look up the job's exit status, for example with sacct or kubectl describe pod.";
  return finding;
}

// PyTorch only warns when CUDA cannot start, and the job goes on with the CPU or ends without a word.
std::optional<Finding> describe_setup_warning(const JobLog& log) {
  const auto warning = std::ranges::find_if(log.events, [&](const LogEvent& event) {
    return event.certainty == LogEvent::Certainty::warning && event.signature != nullptr &&
           event.signature->id == Id::app_cuda_mismatch &&
           (event.signature->blame == Blame::node || event.position.work_lines == log.end.work_lines);
  });
  if (warning == log.events.end()) {
    return std::nullopt;
  }
  Finding finding = describe_cause(log, {{warning, 1}, &*warning});
  finding.subject = {};
  finding.blame.reset();
  return finding;
}

// Whether `finding` is a set-up fault that explains `cause`: a bare exception on the same line, or an exit near it.
bool is_setup_fault_behind(const Finding& finding, const Finding& cause) {
  constexpr auto kOfSetup = std::to_array(
      {Id::gpu_driver_error, Id::gpu_missing, Id::app_hidden_gpus, Id::app_cuda_mismatch, Id::p2p_fabric_down});
  constexpr size_t kLinesAroundExit = 20;
  if ((cause.id != Id::job_exception && cause.id != Id::job_failed) || cause.evidence.empty() ||
      finding.severity == Severity::info || std::ranges::count(kOfSetup, finding.id) == 0) {
    return false;
  }
  const size_t reach = cause.id == Id::job_failed ? kLinesAroundExit : 0;
  return std::ranges::any_of(finding.evidence, [&](const Evidence& quoted) {
    return std::ranges::any_of(cause.evidence, [&](const Evidence& error) {
      return quoted.source == error.source && quoted.line <= error.line + reach && error.line <= quoted.line + reach;
    });
  });
}

// Call add_log() for each log and then finish(), which merges the failures of all logs and adds them to the report.
class LogJudge {
 public:
  LogJudge(const JobFacts& jobs, Report& report)
      : report_(report), index_(jobs), earlier_findings_(report.findings.size()), nccl_(join_nccl_logs(report)) {
    for (const Finding& finding : report.findings) {
      keys_.insert(finding.key);
    }
  }

  void add_log(const JobLog& log, LayerResult& layer_result) {
    const std::vector<Incident> incidents = find_incidents(log, index_.beside(log));
    std::vector<LogFailure> failures = failures_in(log, incidents);
    std::optional<Finding> doubt = describe_past_error(log, incidents, !failures.empty());
    if (failures.empty()) {
      if (!incidents.empty()) {
        end_nccl_errors(log);
      }
      if (!doubt) {
        doubt = describe_closing_error(log);
      }
      add_once(describe_setup_warning(log));
    }
    // The job may be fine, but a log with such an error is never called healthy.
    if (doubt) {
      other_findings_.push_back(std::move(*doubt));
      layer_result.is_inconclusive = true;
    }
    add_once(judge_data_wait(log));
    std::ranges::move(failures, std::back_inserter(failures_));
  }

  void finish() {
    failures_ = join_failures(std::move(failures_));
    for (LogFailure& failure : failures_) {
      publish(failure);
    }
    for (Finding& finding : other_findings_) {
      add_finding(std::move(finding));
    }
    std::erase_if(report_.findings, [&](const Finding& finding) { return replaced_.contains(finding.key); });
  }

 private:
  // The findings that the other rules made.
  std::span<Finding> earlier() { return std::span(report_.findings).first(earlier_findings_); }
  bool was_found_earlier(Id id) { return std::ranges::count(earlier(), id, &Finding::id) > 0; }

  // Adds a finding that the file of every rank may repeat, but only the first time.
  void add_once(std::optional<Finding> finding) {
    if (finding && !was_found_earlier(finding->id) && added_once_.insert(finding->id).second) {
      other_findings_.push_back(std::move(*finding));
    }
  }

  // NCCL reports errors as a job that has done its work shuts down.
  void end_nccl_errors(const JobLog& log) {
    for (Finding& finding : earlier()) {
      if (finding.id == Id::nccl_error && quotes(finding, log)) {
        finding.end("the job went on, or had already finished");
      }
    }
  }

  // The earlier finding that describes the same failure better than the log can, or null.
  Finding* find_better_finding(const LogFailure& failure) {
    const bool is_vague = failure.strength < Strength::cause || is_hang(failure.cause);
    for (Finding& finding : earlier()) {
      if (is_vague && is_hang(finding) && finding.severity > Severity::info && finding.caused_by.empty()) {
        return &finding;
      }
      if (is_setup_fault_behind(finding, failure.cause)) {
        return &finding;
      }
    }
    // NCCL's own lines are judged in more detail.
    for (const Id id :
         {Id::nccl_ib_error, Id::nccl_shm_failure, Id::app_memlock_low, Id::nccl_timeout, Id::nccl_error}) {
      const auto found = std::ranges::find_if(earlier(), [&](const Finding& finding) {
        return finding.id == id && finding.severity > Severity::info && quotes(finding, *failure.log);
      });
      if (found != earlier().end() && (is_nccl_failure(failure.cause) || failure.cause.id == id)) {
        return &*found;
      }
    }
    return nullptr;
  }

  // Adds the failure to the report, or links it to a better finding that is there already.
  void publish(LogFailure& failure) {
    const bool is_only_the_kernels =
        failure.event != nullptr && failure.event->is_of_kernel && failure.consequences.empty();
    if (is_only_the_kernels && index_.has_own_output()) {
      failure.cause.end("the job's own output shows no such kill");
      other_findings_.push_back(failure.cause);
      return;
    }
    if (failure.cause.id == Id::nccl_timeout) {
      if (std::optional<Finding> hang = explain_timeout(nccl_, failure.cause)) {
        failure.cause = std::move(*hang);
      }
    }
    std::string key;
    if (Finding* better = find_better_finding(failure)) {
      key = better->key;
      better->blame = better->blame.value_or(Blame::either);
      if (!is_hang(*better)) {
        better->location = failure.cause.location;
        better->first = failure.cause.first;
      }
      if (!is_hang(failure.cause)) {
        failure.add_consequence(std::exchange(failure.cause, *better));
      }
    } else {
      key = add_cause(failure);
    }
    link_earlier_findings(failure, key);
    for (Finding& effect : failure.consequences) {
      // The rules of each host have reported NCCL's already.
      if (!was_found_earlier(effect.id) && !is_nccl_failure(effect)) {
        effect.caused_by = key;
        add_finding(std::move(effect));
      }
    }
  }

  // Returns the key that the cause has got.
  std::string add_cause(const LogFailure& failure) {
    Finding cause = failure.cause;
    if (!cause.is_about_job()) {
      cause.subject = {};
    }
    if (cause.host.empty() && !cause.ranks.empty() && nccl_.hosts.contains(cause.ranks.front())) {
      cause.host = cut(nccl_.hosts.at(cause.ranks.front()), ".").first;
    }
    // The NCCL rules report some CUDA errors too, but without their rank and line. This finding replaces theirs.
    for (const Finding& twin : earlier()) {
      if (twin.id == cause.id && !is_hang(twin) && quotes(twin, *failure.log)) {
        cause.severity = std::max(cause.severity, twin.severity);
        replaced_.insert(twin.key);
      }
    }
    if (cause.id == Id::p2p_fabric_down || cause.id == Id::gpu_ecc_uncorrectable) {
      cause.severity = Severity::critical;
    }
    return add_finding(std::move(cause));
  }

  void link_earlier_findings(const LogFailure& failure, const std::string& key) {
    // The table of causes links NCCL's findings among themselves.
    if (is_nccl_failure(failure.cause)) {
      return;
    }
    const bool has_own_cause = failure.strength == Strength::cause || failure.strength == Strength::stop;
    for (Finding& finding : earlier()) {
      const bool is_symptom = is_nccl_failure(finding) && (finding.id != Id::nccl_ib_error || has_own_cause) &&
                              (failures_.size() == 1 || quotes(finding, *failure.log));
      const bool is_explained_hang =
          is_hang(finding) && failure.strength == Strength::cause && failure.cause.id != Id::job_nan;
      if (finding.key == key || !finding.caused_by.empty() || !finding.ended.empty() ||
          !(is_symptom || is_explained_hang)) {
        continue;
      }
      finding.caused_by = key;
      // NCCL's layer is not at fault for noticing that a rank has gone.
      if (is_symptom && has_own_cause) {
        finding.severity = Severity::info;
      }
    }
  }

  // Gives it a key that no other has, and returns that.
  std::string add_finding(Finding finding) {
    // The one host of a report may be known by another name in the log, as in a container.
    if (report_.hosts.size() == 1 && (finding.host.empty() || report_.hosts.front().facts.live_at)) {
      finding.host = report_.hosts.front().facts.host;
    }
    finding.key = finding.make_key();
    if (keys_.contains(finding.key)) {
      finding.variant = fmt::format("log{}", keys_.size());
      finding.key = finding.make_key();
    }
    keys_.insert(finding.key);
    return report_.findings.emplace_back(std::move(finding)).key;
  }

  Report& report_;
  LogIndex index_;
  size_t earlier_findings_;  // how many findings the report had at the start
  NcclLog nccl_;
  std::set<std::string> keys_;
  std::set<std::string> replaced_;  // keys of earlier findings that are to be removed
  std::set<Id> added_once_;
  std::vector<LogFailure> failures_;
  std::vector<Finding> other_findings_;  // findings that are no failure
};

}  // namespace

void judge_job_logs(const JobFacts& jobs, Report& report) {
  if (jobs.logs.empty()) {
    return;
  }
  LogJudge judge(jobs, report);
  for (HostReport& host : report.hosts) {
    LayerResult& layer_result = host.layer_results[Layer::app];
    for (const auto& log : host.facts.jobs.logs) {
      judge.add_log(*log, layer_result);
    }
    if (!host.facts.jobs.logs.empty()) {
      layer_result.checked.emplace_back("the job's output");
    }
  }
  judge.finish();
}

}  // namespace gpusleuth::doctor
