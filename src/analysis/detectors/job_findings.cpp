// A job that failed, as a finding.

#include "analysis/conclusion.hpp"
#include "base/strings/timestamp.hpp"
#include "model/jobs/fatal_signal.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

void report_failure(const Draft& draft, const Entity& job) {
  const JobLife& life = draft.track.life;
  const auto status = static_cast<int>(life.exit_status);
  const FatalSignal* signal = signal_of_status(status);
  const bool was_killed = signal != nullptr;
  std::vector evidence{fmt::format("it ended with exit status {}{} after {}", status,
                                   was_killed ? fmt::format(", which stands for {},", signal->name) : "",
                                   rough_duration(life.last_time - life.first_time))};
  if (const Progress& progress = draft.track.progress; is_known(progress.last)) {
    evidence.push_back(fmt::format("its last step was {:.0f}, {} before that", progress.last,
                                   rough_duration(std::max(life.last_time - progress.last_time, 0.0))));
  }
  Finding& finding = draft.report(Id::job_failed, Severity::warning, {"workload", {}, "", job.workload},
                                  was_killed ? fmt::format("the job was killed by {}", signal->name)
                                             : fmt::format("the job failed with exit status {}", status),
                                  evidence, life.last_time, life.last_time);
  if (was_killed) {
    finding.action = signal->action;
  }
}

}  // namespace

void report_job_end(const Draft& draft) {
  if (const EntityPointer job = draft.track.job(); job && draft.track.life.has_failed()) {
    report_failure(draft, *job);
  }
}

}  // namespace gpusleuth::analysis
