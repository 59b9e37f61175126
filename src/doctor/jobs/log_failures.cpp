#include "doctor/jobs/log_failures.hpp"

#include <algorithm>
#include <cmath>

#include "base/strings/pattern.hpp"
#include "base/text.hpp"
#include "doctor/jobs/incident_findings.hpp"
#include "doctor/jobs/log_index.hpp"
#include "doctor/jobs/training_rules.hpp"
#include "model/findings/job_verdict.hpp"

namespace gpusleuth::doctor {
namespace {

using Id = FindingId;

bool can_follow_from_nan(const Finding& finding) {
  // "nan" and "inf" must be words or parts of a name, as in "found_inf" and "NanLoss", so that "tenant" does not count.
  static const Pattern sign(
      R"(NaN|Nan[A-Z]|(?i:(?:^|[^a-z])(?:is)?(?:nan|inf)s?(?:[^a-z]|$)|finit[ey]|assertion|overflow))");
  if (finding.id == Id::job_exception || finding.id == Id::job_cuda_error) {
    return sign.occurs_in(finding.summary);
  }
  return finding.id == Id::job_nan;
}

// Adds a diverged loss: as the cause of the last failure if it can explain that, and otherwise as a failure of its own.
void add_nan(const JobLog& log, std::vector<LogFailure>& failures) {
  const bool follows = !failures.empty() && can_follow_from_nan(failures.back().cause);
  std::optional<Finding> nan = judge_loss(log, follows);
  if (!nan) {
    return;
  }
  if (!follows) {
    failures.push_back({&log, std::move(*nan), Strength::cause});
    return;
  }
  LogFailure& failure = failures.back();
  nan->location = failure.cause.location;
  nan->evidence.push_back(failure.cause.evidence.front());
  failure.add_consequence(std::exchange(failure.cause, std::move(*nan)));
}

bool is_alike(const Finding& one, const Finding& other) {
  return one.id == other.id && one.location == other.location &&
         (one.id != Id::job_exception || one.location || one.summary == other.summary);
}

void merge_alike(LogFailure& known, const LogFailure& other) {
  constexpr size_t kMostFailureEvidence = 4;
  std::vector<unsigned> ranks;
  std::ranges::set_union(known.cause.ranks, other.cause.ranks, std::back_inserter(ranks));
  known.cause.ranks = std::move(ranks);
  known.strength = std::max(known.strength, other.strength);
  if (known.cause.evidence.size() < kMostFailureEvidence) {
    known.cause.evidence.push_back(other.cause.evidence.front());
  }
}

// Whether `one` is the cause of `other`, which is in another file.
bool explains_failure(const LogFailure& one, const LogFailure& other) {
  if (one.log == other.log || one.event == nullptr || other.event == nullptr) {
    return false;
  }
  const bool was_killed = other.event->has_signal(FatalSignal::Kind::kill);
  if (one.event->is_of_kernel) {
    const Moment unknown;
    const double gap =
        seconds_between(one.cause.first.value_or(unknown), other.cause.first.value_or(unknown)).value_or(0);
    return std::abs(gap) <= kJobTimeUncertainty &&
           (was_killed || other.strength == Strength::timeout ||
            (other.strength == Strength::symptom && other.event->signal == nullptr));
  }
  // A file that shows work and then a stop belongs to a separate job, such as one run of a sweep.
  if (other.strength == Strength::stop && other.log->end.work_lines > 0 && one.cause.ranks.empty() &&
      one.log->job.empty() && stem_of(*one.log) != stem_of(*other.log)) {
    return false;
  }
  return one.strength > other.strength || (is_late_notice(*one.event) && was_killed);
}

// Returns whether `failure` has become a part of `known`.
bool absorb(LogFailure& known, LogFailure& failure) {
  if (is_alike(known.cause, failure.cause)) {
    merge_alike(known, failure);
    return true;
  }
  if (explains_failure(failure, known)) {
    std::swap(known, failure);
  } else if (!explains_failure(known, failure)) {
    return false;
  }
  if (failure.cause.id == Id::job_killed && known.cause.id == Id::job_host_oom && known.cause.ranks.empty()) {
    known.cause.ranks = failure.cause.ranks;
  }
  known.add_consequence(std::move(failure.cause));
  return true;
}

}  // namespace

void LogFailure::add_consequence(Finding effect) {
  if (effect.id == Id::job_failed || effect.id == cause.id ||
      std::ranges::count(consequences, effect.id, &Finding::id) > 0) {
    return;
  }
  // These say who is at fault, which only the cause may do.
  effect.ranks.clear();
  effect.blame.reset();
  effect.retry_can_help.reset();
  consequences.push_back(std::move(effect));
}

std::vector<LogFailure> failures_in(const JobLog& log, std::span<const Incident> incidents) {
  constexpr size_t kMostFailures = 8;
  std::vector<const Incident*> failed;
  for (const Incident& incident : incidents) {
    if (incident.outcome == Incident::Outcome::failure) {
      failed.push_back(&incident);
    }
  }
  if (failed.size() > kMostFailures) {
    failed.erase(failed.begin() + 1, failed.end() - (kMostFailures - 1));
  }
  std::vector<LogFailure> failures;
  for (const Incident* incident : failed) {
    LogFailure failure{&log, describe_cause(log, *incident), strength_of(*incident->cause), incident->cause};
    for (Finding& effect : describe_consequences(*incident)) {
      failure.add_consequence(std::move(effect));
    }
    // An exit status that we saw ourselves has a finding of its own.
    if (!log.exit_status || failure.cause.id != Id::job_failed) {
      failures.push_back(std::move(failure));
    }
  }
  add_nan(log, failures);
  return failures;
}

std::vector<LogFailure> join_failures(std::vector<LogFailure> failures) {
  std::ranges::stable_sort(failures, std::greater(), &LogFailure::strength);
  std::vector<LogFailure> joined;
  std::map<std::string_view, std::vector<size_t>> places;  // by job
  std::vector<size_t> all_places;
  for (LogFailure& failure : failures) {
    const auto is_absorbed = [&](const std::vector<size_t>& candidates) {
      return std::ranges::any_of(candidates, [&](size_t at) { return absorb(joined[at], failure); });
    };
    // A file without a job id can be of any job.
    const std::string_view job = failure.log->job;
    if (job.empty() && is_absorbed(all_places)) {
      continue;
    }
    if (!job.empty() && (is_absorbed(places[job]) || is_absorbed(places[""]))) {
      continue;
    }
    places[job].push_back(joined.size());
    all_places.push_back(joined.size());
    joined.push_back(std::move(failure));
  }
  return joined;
}

}  // namespace gpusleuth::doctor
