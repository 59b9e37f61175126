#include "doctor/jobs/log_index.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth::doctor {
namespace {

std::string job_or_stem(const JobLog& log) {
  if (log.job.empty()) {
    return stem_of(log);
  }
  return log.job;
}

std::pair<std::string, std::optional<unsigned>> run_and_attempt(const JobLog& log) {
  const auto [run, rest] = cut(log.job, "/attempt_");
  return {std::string(run), parse_number<unsigned>(cut(rest, "/").first)};
}

}  // namespace

std::string stem_of(const JobLog& log) { return log.source.substr(0, log.source.rfind('.')); }

LogIndex::LogIndex(const JobFacts& jobs) {
  const auto is_error = [](const LogEvent& event) { return strength_of(event) > Strength::none; };
  const auto is_finish = [](const LogEvent& event) { return event.has_role(LogSignature::Role::finish); };
  for (const auto& log : jobs.logs) {
    const bool has_error = std::ranges::any_of(log->events, is_error);
    const bool has_work = log->end.work_lines > 0;
    if (!has_error && has_work && std::ranges::any_of(log->events, is_finish)) {
      finished_.insert(job_or_stem(*log));
    }
    if (const auto [run, attempt] = run_and_attempt(*log); attempt && (has_error || has_work)) {
      Attempts& known = attempts_[run];
      if (has_error) {
        known.last_failed = std::max(known.last_failed, attempt);
      } else {
        known.last_working = std::max(known.last_working, attempt);
      }
    }
    has_own_output_ = has_own_output_ || has_work || !std::ranges::all_of(log->events, &LogEvent::is_of_kernel);
  }
}

OtherLogs LogIndex::beside(const JobLog& log) const {
  const auto run = attempts_.find(run_and_attempt(log).first);
  return {finished_.contains(job_or_stem(log)),
          run != attempts_.end() && run->second.last_working > run->second.last_failed};
}

}  // namespace gpusleuth::doctor
