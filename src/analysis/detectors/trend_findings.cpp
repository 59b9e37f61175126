// Turns slowdowns, stops and leaks into findings.

#include "analysis/causes/advice.hpp"
#include "analysis/conclusion.hpp"
#include "analysis/serving/served_gpus.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

// How many leaks each key has had so far.
using LeakCounts = std::map<std::string, size_t>;

void report_leak(const HostReporter& reporter, const Leak& leak, Subject subject, bool on_gpu, LeakCounts& counts) {
  constexpr double kWeek = 7 * 86400;
  if (leak.ran_out && reporter.settings.horizon) {
    return;
  }
  std::string left;
  if (leak.ran_out) {
    left = ", and was nearly full when it was freed " + reporter.at(leak.last);
  } else if (is_known(leak.seconds_left) && reporter.settings.timed) {
    left = fmt::format(", and will run out in about {}", rough_duration(leak.seconds_left));
  }
  const Severity severity = leak.seconds_left > kWeek ? Severity::info : Severity::warning;
  const std::string_view memory = on_gpu ? "its memory" : "the job's host memory";
  Finding& finding = reporter.report(
      Id::cause_leak, severity, std::move(subject),
      fmt::format("{} grows by {:.0f} MiB an hour while the load does not{}", memory, leak.mib_per_second * 3600, left),
      {fmt::format("its lowest memory use rose steadily from {:.0f} to {:.0f} MiB in {}", leak.from_mib, leak.to_mib,
                   rough_duration(leak.last - leak.onset))},
      leak.onset, leak.last);
  // One job after another may leak on the same GPU.
  if (const size_t number = ++counts[finding.key]; number > 1) {
    finding.key += fmt::format("#{}", number);
  }
  Cause cause{finding.key, Id::cause_leak, Blame::code};
  CauseDetails details{.job = reporter.recorded_job()};
  if (!on_gpu) {
    details.leaf = "host_leak";
  }
  advise(details, cause);
  finding.action = cause.advice.front();
  reporter.analysis.causes.push_back(std::move(cause));
}

// Reports a job that has shown no `what` for `seconds`. Call it after the causes have been reported, since it explains
// their idle GPUs.
void report_stop(const HostReporter& reporter, const std::string& workload, std::string_view what, double seconds,
                 double now) {
  std::vector evidence{
      fmt::format("the last was {}, and no pause before it was half as long", reporter.at(now - seconds))};
  if (const Inactivity& still = reporter.track.life.inactivity(); reporter.is_stalled) {
    const std::string_view state = still.is_asleep() ? "slept" : "been running";
    evidence.push_back(
        fmt::format("for {} its threads have {}, with no work on a GPU, no reads or writes and no change in its memory",
                    rough_duration(still.seconds), state));
  }
  // A job that was then killed has its job.failed already.
  Id id = Id::job_slowdown;
  if (reporter.is_stalled && !reporter.track.life.has_failed()) {
    id = Id::job_failed;
  }
  Finding& stop = reporter.report(id, Severity::warning, {"workload", {}, "", workload},
                                  fmt::format("it has stopped: no {} for {}", what, rough_duration(seconds)), evidence,
                                  now - seconds, now);
  stop.action =
      "Dump its stacks with py-spy dump --pid PID, since a data loader or a mounted file system may hang. If the job "
      "has "
      "finished its work, give the GPUs back.";
  if (!reporter.is_stalled) {
    return;
  }
  for (Finding& finding : reporter.own_findings()) {
    if (finding.id == Id::cause_idle && finding.subject.name == workload) {
      finding.caused_by = stop.key;
    }
  }
}

void report_drop(const HostReporter& reporter, const Drop& drop, const std::string& workload, const std::string& what,
                 double last) {
  // Where nobody names the job, the drop may be the next job.
  const Severity severity = workload.empty() ? Severity::info : Severity::warning;
  reporter.report(Id::job_slowdown, severity, {"workload", {}, "", workload},
                  fmt::format("it has been {:.0f}% slower since a change {}", 100 * (1 - (drop.after / drop.before)),
                              reporter.at(drop.onset)),
                  {fmt::format("{} fell from {:.3g} to {:.3g}", what, drop.before, drop.after)}, drop.onset, last);
}

// Reports that a job's printed steps have stopped or slowed, and returns whether it did.
bool report_steps(const HostReporter& reporter, const Entity& job) {
  constexpr double kShortestStop = 600;
  const Progress& progress = reporter.track.progress;
  if (progress.last > progress.first) {
    const double now = reporter.track.others.at({EntityKind::job, ""}).windows.last_time();
    const double gap = now - progress.last_time;
    // A GPU of this host that spins has been reported as a hang, which says more.
    const bool has_hang = std::ranges::count(reporter.own_findings(), FindingId::cause_hang, &Finding::id) > 0;
    if ((reporter.is_stalled && !has_hang) || gap >= std::max(kShortestStop, 2 * progress.longest_gap)) {
      report_stop(reporter, job.workload, "step", gap, now);
      return true;
    }
  }
  if (const auto drop = progress.speed.lasting()) {
    report_drop(reporter, *drop, job.workload, "steps a second", progress.last_time);
    return true;
  }
  return false;
}

bool has_working_gpu(const HostTrack& host, const std::string& workload) {
  return std::ranges::any_of(host.gpus, [&](const auto& entry) {
    const GpuTrack& gpu = entry.second;
    return gpu.entity->workload == workload && gpu.stopped_seconds() == 0 && gpu.hung_seconds() == 0;
  });
}

// Reports that the work on a job's GPU has stopped or slowed, and returns whether it did.
bool report_gpu_activity(const HostReporter& reporter, const JobPeriod& period) {
  const GpuTrack& gpu = *period.track;
  const std::string& workload = gpu.entity->workload;
  // A server works only as fast as its requests come.
  if (is_served(*gpu.entity)) {
    return false;
  }
  if (period.is_current && gpu.stopped_seconds() > 0 && !workload.empty() &&
      !has_working_gpu(reporter.track, workload)) {
    report_stop(reporter, workload, "work on its GPUs", gpu.stopped_seconds(), gpu.windows.last_time());
    return true;
  }
  // Printed steps are the better measure of speed.
  const auto drop = gpu.activity.lasting();
  if (!drop || is_known(reporter.track.progress.last)) {
    return false;
  }
  const std::string_view reading = gpu.windows.last.has(Signal::sm_active) ? "SM activity" : "utilisation";
  report_drop(reporter, *drop, workload, fmt::format("GPU {}'s {} in percent", gpu.entity->name, reading),
              gpu.windows.last_time());
  return true;
}

}  // namespace

void report_trends(const HostReporter& reporter) {
  const EntityPointer job = reporter.track.job();
  std::set<std::string_view> slowed;  // each job is reported once
  if (job && report_steps(reporter, *job)) {
    slowed.insert(job->workload);
  }

  LeakCounts leaks;
  for (const JobPeriod& period : reporter.periods) {
    const GpuTrack& gpu = *period.track;
    if (!slowed.contains(gpu.entity->workload) && report_gpu_activity(reporter, period)) {
      slowed.insert(gpu.entity->workload);
    }
    // The leak of a job that has ended matters only if a run of twice the length would have filled the memory.
    if (const auto leak = gpu.memory.leak();
        leak && (period.is_current || leak->seconds_left < leak->last - leak->onset)) {
      report_leak(reporter, *leak, subject_of(*gpu.entity), true, leaks);
    }
  }
  if (const auto leak = reporter.track.job_memory.leak(); leak && job) {
    report_leak(reporter, *leak, {"workload", {}, "", job->workload}, false, leaks);
  }
}

}  // namespace gpusleuth::analysis
