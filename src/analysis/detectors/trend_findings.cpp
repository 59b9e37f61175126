// Slowdowns and leaks, as findings.

#include "analysis/causes/advice.hpp"
#include "analysis/conclusion.hpp"
#include "analysis/serving/served_gpus.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

void report_leak(const Draft& draft, const Leak& leak, Subject subject, bool on_gpu) {
  constexpr double kWeek = 7 * 86400;
  if (leak.ran_out && draft.settings.horizon) {
    return;
  }
  std::string left;
  if (leak.ran_out) {
    left = ", and was nearly full when it was freed " + draft.at(leak.last);
  } else if (is_known(leak.seconds_left) && draft.settings.timed) {
    left = fmt::format(", and will run out in about {}", rough_duration(leak.seconds_left));
  }
  Finding& finding =
      draft.report(Id::cause_leak, leak.seconds_left > kWeek ? Severity::info : Severity::warning, std::move(subject),
                   fmt::format("{} grows by {:.0f} MiB an hour while the load does not{}",
                               on_gpu ? "its memory" : "the job's host memory", leak.mib_per_second * 3600, left),
                   {fmt::format("the least that it held rose steadily from {:.0f} to {:.0f} MiB in {}", leak.from_mib,
                                leak.to_mib, rough_duration(leak.last - leak.onset))},
                   leak.onset, leak.last);
  // One job after another may leak on the same GPU.
  const auto earlier = std::ranges::count_if(draft.analysis.causes, [&](const Cause& other) {
    return other.key == finding.key || other.key.starts_with(finding.key + "#");
  });
  if (earlier > 0) {
    finding.key += fmt::format("#{}", earlier + 1);
  }
  Cause cause{finding.key, Id::cause_leak, Blame::code};
  advise({.leaf = on_gpu ? "" : "host_leak", .job = draft.track.job() ? *draft.track.job() : Entity()}, cause);
  finding.action = cause.advice.front();
  draft.analysis.causes.push_back(std::move(cause));
}

// After the causes have been reported.
void report_stop(const Draft& draft, const std::string& workload, std::string_view what, double seconds, double now) {
  std::vector evidence{
      fmt::format("the last was {}, and no pause before it was half as long", draft.at(now - seconds))};
  if (const Stillness& still = draft.track.life.stillness(); draft.stands_still) {
    evidence.push_back(
        fmt::format("for {} its threads have {}, with no work on a GPU, no reads or writes and no change in its memory",
                    rough_duration(still.seconds), still.is_asleep() ? "slept" : "been running"));
  }
  // A job that was then killed has its job.failed already.
  const Id id = draft.stands_still && !draft.track.life.has_failed() ? Id::job_failed : Id::job_slowdown;
  Finding& stop = draft.report(id, Severity::warning, {"workload", {}, "", workload},
                               fmt::format("it has stopped: no {} for {}", what, rough_duration(seconds)), evidence,
                               now - seconds, now);
  stop.action =
      "Dump its stacks (py-spy dump --pid PID): a loader or a mount may hang. If it has ended, give the GPUs back.";
  for (Finding& finding : draft.analysis.report.findings) {
    if (draft.stands_still && finding.id == Id::cause_idle && finding.host == draft.host &&
        finding.subject.name == workload) {
      finding.caused_by = stop.key;
    }
  }
}

}  // namespace

void report_trends(const Draft& draft) {
  const auto report_drop = [&](const Drop& drop, const std::string& workload, const std::string& what, double last) {
    // Where nobody names the job, the drop may be the next job.
    draft.report(Id::job_slowdown, workload.empty() ? Severity::info : Severity::warning,
                 {"workload", {}, "", workload},
                 fmt::format("it has been {:.0f}% slower since a change {}", 100 * (1 - (drop.after / drop.before)),
                             draft.at(drop.onset)),
                 {fmt::format("{} fell from {:.3g} to {:.3g}", what, drop.before, drop.after)}, drop.onset, last);
  };
  const EntityPointer job = draft.track.job();
  const Progress& progress = draft.track.progress;
  std::set<std::string> slowed;
  if (job && progress.last > progress.first) {
    constexpr double kShortestStop = 600;
    const double now = draft.track.others.at({EntityKind::job, ""}).windows.last_time();
    const double gap = now - progress.last_time;
    // A GPU that spins says more, as a hang.
    const bool stands_still =
        draft.stands_still && std::ranges::count(draft.analysis.causes, Id::cause_hang, &Cause::id) == 0;
    if (stands_still || gap >= std::max(kShortestStop, 2 * progress.longest_gap)) {
      slowed.insert(job->workload);
      report_stop(draft, job->workload, "step", gap, now);
    }
  }
  if (const auto drop = progress.speed.lasting(); drop && job && slowed.insert(job->workload).second) {
    report_drop(*drop, job->workload, "steps a second", progress.last_time);
  }
  for (const JobPeriod& period : draft.periods) {
    const GpuTrack& gpu = *period.track;
    const bool others_work = std::ranges::any_of(draft.track.gpus, [&](const auto& other) {
      return other.second.entity->workload == gpu.entity->workload && other.second.stopped_seconds() == 0 &&
             other.second.hung_seconds() == 0;
    });
    // A server's pace is that of its requests.
    const bool sets_own_pace = !is_served(*gpu.entity);
    if (sets_own_pace && period.is_current && !others_work && gpu.stopped_seconds() > 0 &&
        !gpu.entity->workload.empty() && slowed.insert(gpu.entity->workload).second) {
      report_stop(draft, gpu.entity->workload, "work on its GPUs", gpu.stopped_seconds(), gpu.windows.last_time());
    }
    const auto drop = is_known(progress.last) ? std::nullopt : gpu.activity.lasting();
    if (sets_own_pace && drop && slowed.insert(gpu.entity->workload).second) {
      report_drop(*drop, gpu.entity->workload,
                  fmt::format("GPU {}'s {} in percent", gpu.entity->name,
                              gpu.windows.last.has(Signal::sm_active) ? "SM activity" : "utilisation"),
                  gpu.windows.last_time());
    }
    if (const auto leak = gpu.memory.leak();
        leak && (period.is_current || leak->seconds_left < leak->last - leak->onset)) {
      report_leak(draft, *leak, subject_of(*gpu.entity), true);
    }
  }
  if (const auto leak = draft.track.job_memory.leak(); leak && job) {
    report_leak(draft, *leak, {"workload", {}, "", job->workload}, false);
  }
}

}  // namespace gpusleuth::analysis
