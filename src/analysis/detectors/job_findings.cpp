// Turns a job's bad exit status into a finding.

#include "analysis/conclusion.hpp"
#include "base/strings/timestamp.hpp"
#include "model/jobs/fatal_signal.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

void report_failure(const HostReporter& reporter, const Entity& job) {
  const JobLife& life = reporter.track.life;
  const auto status = static_cast<int>(life.exit_status);
  const FatalSignal* signal = signal_of_status(status);
  std::string summary = fmt::format("the job failed with exit status {}", status);
  std::string ending = fmt::format("it ended with exit status {}", status);
  if (signal != nullptr) {
    summary = fmt::format("the job was killed by {}", signal->name);
    ending += fmt::format(", which stands for {},", signal->name);
  }
  std::vector evidence{fmt::format("{} after {}", ending, rough_duration(life.last_time - life.first_time))};
  if (const Progress& progress = reporter.track.progress; is_known(progress.last)) {
    evidence.push_back(fmt::format("its last step was {:.0f}, {} before that", progress.last,
                                   rough_duration(std::max(life.last_time - progress.last_time, 0.0))));
  }
  Finding& finding = reporter.report(Id::job_failed, Severity::warning, {"workload", {}, "", job.workload}, summary,
                                     evidence, life.last_time, life.last_time);
  if (signal != nullptr) {
    finding.action = signal->action;
  }
}

}  // namespace

void report_job_end(const HostReporter& reporter) {
  if (const EntityPointer job = reporter.track.job(); job && reporter.track.life.has_failed()) {
    report_failure(reporter, *job);
  }
}

}  // namespace gpusleuth::analysis
