#include "analysis/tracks/settlement.hpp"

namespace gpusleuth::analysis {
namespace {

// A job that fails, or has only its framework's imports to show, must have been judged for this long to get advice.
constexpr double kShortestRun = 30;

bool stands_still(const HostTrack& host) {
  constexpr double kBeforeFailure = 10;
  constexpr double kWhileAsleep = 30;
  constexpr double kOtherwise = 60;
  constexpr double kFewestSteps = 3;
  const JobLife& life = host.life;
  const Progress& progress = host.progress;
  const Stillness& still = life.stillness();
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

std::vector<JobPeriod> settle_gpus(const HostTrack& host, JobState state) {
  std::vector<JobPeriod> periods;
  periods.reserve(host.finished.size() + host.gpus.size());
  for (const GpuTrack& track : host.finished) {
    periods.push_back({&track, track.ledger(JobState::ended), false});
  }
  for (const auto& [name, track] : host.gpus) {
    periods.push_back({&track, track.ledger(state), true});
  }
  // Without its memory, a GPU that never worked beside others that did is taken to be no part of their job.
  const bool any_worked =
      std::ranges::any_of(periods, [](const JobPeriod& period) { return period.track->has_worked(); });
  for (JobPeriod& period : periods) {
    const GpuTrack& track = *period.track;
    if (any_worked && !track.has_worked() && track.entity->workload.empty() &&
        !track.windows.last.has(Signal::fb_used)) {
      period.ledger = {.unused_seconds = track.windows.whole_seconds};
    }
  }
  return periods;
}

// Whether a job that failed had not got past its start, or only just.
bool failed_early(const HostTrack& host, const Settlement& settled) {
  const bool has_worked =
      host.progress.last > host.progress.first ||
      std::ranges::any_of(settled.periods, [](const JobPeriod& period) { return period.track->has_started(); });
  double judged = settled.host_alone.judged_seconds();
  for (const JobPeriod& period : settled.periods) {
    judged = std::max(judged, period.ledger.judged_seconds());
  }
  if (settled.stands_still) {
    judged -= host.life.stillness().seconds;
  }
  return host.life.has_failed() && judged < (has_worked ? kShortestRun : kLongestStartup);
}

// Leaves the causes that may be why the job failed.
void leave_out_speed(Ledger& ledger, bool stood_still) {
  ledger.count_as_startup([&](const Path& path, const Tally& /*tally*/) {
    const std::optional<FindingId> cause = path.leaf->cause;
    return cause != FindingId::cause_hang && cause != FindingId::cause_throttled &&
           cause != FindingId::cause_memory_pressure && !(stood_still && cause == FindingId::cause_idle);
  });
}

// Importing a framework keeps one thread busy for many seconds.
bool has_only_imported(const HostTrack& host, const Settlement& settled) {
  return host.job() && !host.job()->trait(traits::kFramework).empty() && !is_known(host.progress.last) &&
         settled.host_alone.judged_seconds() < kShortestRun;
}

bool is_all_start(const Settlement& settled) {
  double start = settled.host_alone.startup_seconds;
  double judged = settled.host_alone.judged_seconds();
  for (const JobPeriod& period : settled.periods) {
    start += period.ledger.startup_seconds;
    judged += period.ledger.judged_seconds();
  }
  return start > 0 && judged == 0;
}

}  // namespace

Settlement settle(const HostTrack& host, const Settings& settings) {
  Settlement settled;
  const bool gpus_may_be_lost = settings.input_is_incomplete && host.gpus.empty();
  settled.stands_still = host.job() && !gpus_may_be_lost && stands_still(host);
  JobState state = is_known(host.life.exit_status) ? JobState::ended : JobState::running;
  if (settled.stands_still) {
    state = JobState::standing_still;
  }
  settled.periods = settle_gpus(host, state);

  // Where a GPU is in use, the windows without its readings are the job's start or a gap.
  const bool has_no_gpu = std::ranges::all_of(settled.periods, [](const JobPeriod& period) {
    const Ledger& ledger = period.ledger;
    return ledger.unused_seconds > 0 && ledger.judged_seconds() + ledger.startup_seconds + ledger.dead_seconds == 0;
  });
  if (gpus_may_be_lost) {
    settled.note =
        "no cause is named, because a part of the input could not be read and may have held the GPUs' readings";
    return settled;
  }
  if (has_no_gpu) {
    settled.host_alone = host.without_gpus;
    if (!settled.stands_still) {
      settled.host_alone.add(host.still_without_gpus);
    }
  }

  if (failed_early(host, settled)) {
    leave_out_speed(settled.host_alone, settled.stands_still);
    for (JobPeriod& period : settled.periods) {
      leave_out_speed(period.ledger, settled.stands_still);
    }
    if (settled.stands_still) {
      settled.note = "the job worked too briefly before it stood still for its speed to be judged";
    } else {
      settled.note = "the job failed too soon for its speed to be judged";
    }
    return settled;
  }
  if (has_only_imported(host, settled)) {
    settled.host_alone.count_as_startup(
        [](const Path& path, const Tally& /*tally*/) { return path.leaf->cause == FindingId::cause_cpu_bound; });
  }
  if (host.job() && is_all_start(settled)) {
    settled.is_too_short = true;
    settled.note = kOnlyStartNote;
  }
  return settled;
}

}  // namespace gpusleuth::analysis
