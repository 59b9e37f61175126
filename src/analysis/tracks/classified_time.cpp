#include "analysis/tracks/classified_time.hpp"

namespace gpusleuth::analysis {
namespace {

// A job that fails, or that has only imported its framework, gets advice only if this many seconds could be judged.
constexpr double kShortestRun = 30;

// Whether the job has been inactive for long enough to call it stalled. The less doubt there is that it only waits, the
// sooner.
bool is_stalled(const HostTrack& host) {
  constexpr double kBeforeFailure = 10;
  constexpr double kWhileAsleep = 30;
  constexpr double kOtherwise = 60;
  constexpr double kFewestSteps = 3;
  const JobLife& life = host.life;
  const Progress& progress = host.progress;
  const Inactivity& still = life.inactivity();
  // A thread that is busy may also be computing something. If the job then ends well, it was.
  const bool surely_waits = still.gpus_spin() || still.is_asleep();
  if (!surely_waits && life.has_succeeded()) {
    return false;
  }
  double shortest = kOtherwise;
  if (surely_waits && life.has_failed()) {
    shortest = kBeforeFailure;
  } else if (still.is_asleep() && !still.gpus_spin() && !life.has_succeeded()) {
    shortest = kWhileAsleep;
  }
  if (progress.last - progress.first >= kFewestSteps) {
    return still.seconds >= std::max(shortest, 2 * progress.longest_gap);
  }
  // Without steps to give its rhythm, a spin must end in a failure, or be most of the job's time.
  return still.gpus_spin() && still.seconds >= shortest &&
         (life.has_failed() || still.seconds >= (life.last_time - life.first_time) / 2);
}

std::vector<JobPeriod> list_periods(const HostTrack& host, JobState state) {
  std::vector<JobPeriod> periods;
  periods.reserve(host.finished.size() + host.gpus.size());
  for (const GpuTrack& track : host.finished) {
    periods.push_back({&track, track.breakdown(JobState::ended), false});
  }
  for (const auto& [name, track] : host.gpus) {
    periods.push_back({&track, track.breakdown(state), true});
  }
  // Without its memory, a GPU that never worked beside others that did is taken to be no part of their job.
  const bool any_worked =
      std::ranges::any_of(periods, [](const JobPeriod& period) { return period.track->has_worked(); });
  for (JobPeriod& period : periods) {
    const GpuTrack& track = *period.track;
    if (any_worked && !track.has_worked() && track.entity->workload.empty() &&
        !track.windows.last.has(Signal::fb_used)) {
      period.breakdown = {.unused_seconds = track.windows.whole_seconds};
    }
  }
  return periods;
}

// Whether a job that failed had not got past its start, or only just.
bool failed_early(const HostTrack& host, const ClassifiedTime& classified) {
  const bool has_worked =
      host.progress.last > host.progress.first ||
      std::ranges::any_of(classified.periods, [](const JobPeriod& period) { return period.track->has_started(); });
  double judged = classified.host_alone.judged_seconds();
  for (const JobPeriod& period : classified.periods) {
    judged = std::max(judged, period.breakdown.judged_seconds());
  }
  if (classified.is_stalled) {
    judged -= host.life.inactivity().seconds;
  }
  const double shortest = has_worked ? kShortestRun : kLongestStartup;
  return host.life.has_failed() && judged < shortest;
}

// Counts all time as start-up, except that of the causes that may be why the job failed.
void leave_out_speed(TimeBreakdown& breakdown, bool was_stalled) {
  breakdown.count_as_startup([&](const TreePath& path, const Tally& /*tally*/) {
    const std::optional<FindingId> cause = path.leaf->cause;
    return cause != FindingId::cause_hang && cause != FindingId::cause_throttled &&
           cause != FindingId::cause_memory_pressure && !(was_stalled && cause == FindingId::cause_idle);
  });
}

// Importing a framework keeps one thread busy for many seconds.
bool has_only_imported(const HostTrack& host, const ClassifiedTime& classified) {
  return host.job() && !host.job()->trait(traits::kFramework).empty() && !is_known(host.progress.last) &&
         classified.host_alone.judged_seconds() < kShortestRun;
}

bool is_all_start(const ClassifiedTime& classified) {
  double start = classified.host_alone.startup_seconds;
  double judged = classified.host_alone.judged_seconds();
  for (const JobPeriod& period : classified.periods) {
    start += period.breakdown.startup_seconds;
    judged += period.breakdown.judged_seconds();
  }
  return start > 0 && judged == 0;
}

}  // namespace

ClassifiedTime classify_time(const HostTrack& host, const Settings& settings) {
  ClassifiedTime classified;
  const bool gpus_may_be_lost = settings.input_is_incomplete && host.gpus.empty();
  classified.is_stalled = host.job() && !gpus_may_be_lost && is_stalled(host);
  JobState state = JobState::running;
  if (classified.is_stalled) {
    state = JobState::stalled;
  } else if (is_known(host.life.exit_status)) {
    state = JobState::ended;
  }
  classified.periods = list_periods(host, state);

  // Where a GPU is in use, the windows without its readings are the job's start or a gap.
  const bool has_no_gpu = std::ranges::all_of(classified.periods, [](const JobPeriod& period) {
    const TimeBreakdown& breakdown = period.breakdown;
    return breakdown.unused_seconds > 0 &&
           breakdown.judged_seconds() + breakdown.startup_seconds + breakdown.dead_seconds == 0;
  });
  if (gpus_may_be_lost) {
    classified.note =
        "no cause is named, because a part of the input could not be read and may have held the GPUs' readings";
    return classified;
  }
  if (has_no_gpu) {
    classified.host_alone = host.without_gpus;
    if (!classified.is_stalled) {
      classified.host_alone.add(host.still_without_gpus);
    }
  }

  if (failed_early(host, classified)) {
    leave_out_speed(classified.host_alone, classified.is_stalled);
    for (JobPeriod& period : classified.periods) {
      leave_out_speed(period.breakdown, classified.is_stalled);
    }
    if (classified.is_stalled) {
      classified.note = "the job stood still so soon after its start that its speed cannot be judged";
    } else {
      classified.note = "the job failed too soon for its speed to be judged";
    }
    return classified;
  }
  if (has_only_imported(host, classified)) {
    classified.host_alone.count_as_startup(
        [](const TreePath& path, const Tally& /*tally*/) { return path.leaf->cause == FindingId::cause_cpu_bound; });
  }
  if (host.job() && is_all_start(classified)) {
    classified.is_too_short = true;
    classified.note = kOnlyStartNote;
  }
  return classified;
}

}  // namespace gpusleuth::analysis
