#include "analysis/tracks/host_track.hpp"

#include <set>

#include "analysis/causes/peers.hpp"
#include "analysis/cost/period_summary.hpp"
#include "analysis/serving/served_gpus.hpp"
#include "base/prefetch.hpp"
#include "model/billing/month.hpp"
#include "model/billing/owner.hpp"

namespace gpusleuth::analysis {
namespace {

constexpr size_t kMostEntities = 1024;
constexpr size_t kMostFinished = 2048;

// Returns the GPUs of one job that stand out from the others, each with the share of the time that it costs them.
// `members` are the job's indexes in `tracks`.
std::vector<std::pair<const GpuTrack*, double>> find_outliers(const std::vector<GpuTrack*>& tracks,
                                                              const std::vector<size_t>& members) {
  PeerGroup job;
  std::ranges::for_each(members, [&](size_t at) { job.add(tracks[at]->windows.last); });
  std::vector<std::pair<const GpuTrack*, double>> odd;
  for (const size_t at : members) {
    const GpuTrack* track = tracks[at];
    const GpuValues& own = track->windows.last;
    if (const double gap = gap_to_others(own, track->is_slowed(), job.medians_without(&own), members.size()); gap > 0) {
      odd.emplace_back(track, gap);
    }
  }
  return odd;
}

// Whether a GPU still works for the same job and owners.
//
// A table may name users and no jobs, and two users' jobs may have the same name, so the owners count too. A named job
// may gain a user, account or label, since those can become known late. But a period is billed as it was last
// described, so it must end where its account or a label disappears.
bool has_same_owner(const Entity& before, const Entity& now) {
  const bool has_job = !before.workload.empty();
  const auto still_holds = [&](const auto& trait) {
    const auto& [key, value] = trait;
    if (!is_owner_trait(key) || value.empty()) {
      return true;
    }
    const std::string present = now.trait(key);
    return present == value || (has_job && present.empty() && (key == traits::kUser || key == traits::kNamespace));
  };
  // A GPU may gain a server, which is found a moment after its start. If it loses one, the period ends, so that the
  // server's idle time is not held against the job that follows it.
  if (is_served(before) && !is_served(now)) {
    return false;
  }
  const auto is_new = [&](const auto& trait) {
    return is_owner_trait(trait.first) && trait.second != before.trait(trait.first);
  };
  return before.workload == now.workload && std::ranges::all_of(before.traits, still_holds) &&
         (has_job || std::ranges::none_of(now.traits, is_new));
}

GpuWorkState combined_gpu_activity(const ByGpuName<GpuTrack>& gpus, double now) {
  GpuWorkState activity = GpuWorkState::none;
  for (const auto& [name, track] : gpus) {
    if (!track.windows.is_fresh(now) || !(track.is_paused() || is_unheld(track.windows.last))) {
      return GpuWorkState::may_work;
    }
    if (track.is_spinning()) {
      activity = GpuWorkState::spin;
    }
  }
  return activity;
}

}  // namespace

EntityPointer HostTrack::job() const {
  const auto found = others.find({EntityKind::job, ""});
  if (found == others.end()) {
    return nullptr;
  }
  return found->second.entity;
}

// Notes each GPU's sums at a month's end. The tracks go on, so that a job is judged as a whole.
void HostTrack::follow_month(double time) {
  if (horizon_ || (time > month_start_ && time <= month_end_)) {
    return;
  }
  // A first reading stands for no time.
  const auto has_time = [](const auto& entry) { return entry.second.windows.clock().usual_step() > 0; };
  if (is_known(month_end_) && std::ranges::any_of(gpus, has_time)) {
    close_window();
    for (auto& [name, track] : gpus) {
      const EntitySummary sums = sum_up({&track, track.breakdown(JobState::running), true});
      track.month_ends.push_back({month_, sums.seconds, sums.held_seconds, sums.free_seconds, sums.lost_share});
    }
  }
  month_ = month_of_reading(time);
  month_start_ = start_of(month_);
  month_end_ = end_of(month_);
  for (auto& [name, track] : gpus) {
    track.month = month_;
  }
}

GpuTrack* HostTrack::observe(const Point& point) {
  // Further back than this the clock was set, and the window would stay open until it had caught up.
  constexpr double kLongestSkew = 60;
  const bool has_values = point.values.has_any();
  if (has_values) {
    follow_month(point.time);
    if (point.time - window_start_ >= kWindowSeconds || window_start_ - point.time > kLongestSkew) {
      close_window();
    }
    if (point.time >= warm_up_end_) {
      close_window();
      warm_up_end_ = kUnknown;
      is_warming_up_ = false;
    }
    if (!is_known(window_start_)) {
      window_start_ = point.time;
    }
    window_end_ = point.time;
  }
  if (point.entity->kind == EntityKind::gpu) {
    if (!has_values) {
      return nullptr;
    }
    return observe_gpu(point);
  }
  observe_other(point, has_values);
  return nullptr;
}

void HostTrack::observe_other(const Point& point, bool has_values) {
  const Entity& entity = *point.entity;
  if (others.size() >= kMostEntities && !others.contains({entity.kind, entity.name})) {
    return;
  }
  OtherTrack& track = others[{entity.kind, entity.name}];
  // iostat knows a disk's readings, and lsblk what it is.
  if (!track.entity || !entity.traits.empty()) {
    track.entity = point.entity;
  }
  if (entity.kind == EntityKind::job) {
    life.observe(point);
  }
  if (has_values) {
    // A job's last rates may be over a few milliseconds.
    constexpr double kShortestSpan = 0.5;
    const bool is_brief_end =
        point.values.has(Signal::exit_status) && point.time - track.windows.last_time() < kShortestSpan;
    if (!is_brief_end) {
      track.windows.observe(point.time, point.values);
    }
    observe_steps(point.time, point.values[Signal::steps]);
  }
}

// Moves the GPU's track to `finished`, and puts a new one in its place.
void HostTrack::start_next_job(GpuTrack& track, const Point& point) {
  // The open window would bill the last seconds of this job to the next.
  if (!horizon_ && window_start_ < point.time && track.windows.last_time() >= window_start_) {
    close_window();
    window_start_ = point.time;
  }
  GpuTrack next(point.entity);
  // The GPU's own faults outlast a job.
  std::swap(next.frozen, track.frozen);
  next.is_down = track.is_down;
  std::swap(next.heat, track.heat);
  next.windows = track.windows;
  next.windows.whole = {};
  next.windows.whole_seconds = 0;
  next.warm_up.note_start(point.time);
  std::swap(track, next);
  if (!horizon_) {
    finished.push_back(std::move(next));
  }
  if (finished.size() > kMostFinished) {
    finished.pop_front();
    ++forgotten;
  }
}

GpuTrack* HostTrack::observe_gpu(const Point& point) {
  auto found = gpus.find(point.entity->name);
  if (found == gpus.end()) {
    if (gpus.size() >= kMostEntities) {
      return nullptr;
    }
    found = gpus.emplace(point.entity->name, point.entity).first;
    // A job's GPU appears in the readings once the job has opened it. So one that appears late shows a job that is
    // starting, and not one that was running before.
    constexpr double kLongestSearch = 2;
    if (point.time - life.first_time >= kLongestSearch) {
      found->second.warm_up.note_start(point.time);
    }
  }
  // GPUs mostly come in the order of their names.
  if (const auto next = std::next(found); next != gpus.end()) {
    prefetch(&next->second, sizeof(GpuTrack));
  }
  GpuTrack& track = found->second;
  if (track.entity != point.entity && !has_same_owner(*track.entity, *point.entity)) {
    start_next_job(track, point);
  }
  track.entity = point.entity;
  track.month = month_;
  track.observe(point);
  if (track.warm_up.end() > point.time) {
    warm_up_end_ = std::fmax(warm_up_end_, track.warm_up.end());
  }
  return &track;
}

// Where the first step took far longer than the next, the time up to it was imports, loading and compiling.
void HostTrack::end_start_up(double first_step_time, double second_step_time) {
  constexpr double kFewestStepTimes = 4;
  const double lead = first_step_time - life.first_time;
  const bool was_starting = lead > kFewestStepTimes * (second_step_time - first_step_time) && lead <= kLongestStartup;
  if (!was_starting) {
    return;
  }
  const double end = std::max(first_step_time + kWarmUpSeconds, second_step_time);
  warm_up_end_ = std::fmax(warm_up_end_, end);
  is_warming_up_ = true;
  for (auto& [name, gpu] : gpus) {
    gpu.warm_up.note_start(life.first_time);
    gpu.warm_up.extend(end);
  }
}

void HostTrack::observe_steps(double time, double steps) {
  if (!is_known(steps) || steps <= 0 || steps == progress.last) {
    return;
  }
  double gap = 0;
  if (is_known(progress.last)) {
    gap = time - progress.last_time;
  }
  if (gap > 0 && progress.longest_gap == 0) {
    end_start_up(progress.last_time, time);
  }
  progress.longest_gap = std::max(progress.longest_gap, gap);
  if (steps > progress.last) {
    progress.speed.observe(time, gap, (steps - progress.last) / gap);
  } else {
    // The speed counts from the first step, which ends the start-up, or from where the count starts again.
    progress = {.first = steps, .first_time = time, .longest_gap = progress.longest_gap};
  }
  progress.last = steps;
  progress.last_time = time;
  steps_advanced_ = true;
}

// Closes the windows of the host, the job and the disks, and joins their readings. Raises `seconds` to the longest of
// those windows.
WindowConditions HostTrack::close_others(double& seconds) {
  WindowConditions conditions{.time = window_end_,
                              .steps_advanced = std::exchange(steps_advanced_, false),
                              .has_stepped = progress.longest_gap > 0};
  std::string data_disk;
  if (const EntityPointer own_job = job()) {
    data_disk = own_job->trait(traits::kDataDisk);
  }
  const OtherTrack* worst = nullptr;
  const auto badness = [&](const OtherTrack& disk) {
    const HostValues& values = disk.windows.last;
    return std::tuple(disk.entity->name == data_disk, std::fmax(latency_under_load(values), 0),
                      std::fmax(values[Signal::disk_busy], 0), std::fmax(values[Signal::disk_read_bytes], 0));
  };
  for (auto& [key, track] : others) {
    const bool sampled = track.windows.close();
    seconds = std::max(seconds, track.windows.seconds);
    if (!track.windows.is_fresh(window_end_)) {
      continue;
    }
    if (key.first != EntityKind::disk) {
      conditions.values.fill_from(track.windows.last);
    } else if (worst == nullptr || badness(track) > badness(*worst)) {
      worst = &track;
    }
    if (const HostValues& last = track.windows.last; sampled && key.first == EntityKind::job) {
      job_memory.observe(window_end_, last[Signal::job_memory], last[Signal::job_memory_limit],
                         10 * last[Signal::job_cores]);
    }
  }
  if (worst != nullptr) {
    conditions.values.fill_from(worst->windows.last);
    conditions.disk = worst->entity;
  }
  return conditions;
}

// GPUs are compared only within a job that is known, and one must stand out alone, window after window.
void HostTrack::find_stragglers(const std::vector<GpuTrack*>& tracks, std::vector<WindowConditions>& conditions) {
  constexpr int kFewestWindows = 3;
  std::map<std::string, std::vector<size_t>> jobs;
  std::string job;
  for (size_t at = 0; at < tracks.size(); ++at) {
    const Entity& gpu = *tracks[at]->entity;
    if (const std::string team = gpu.trait(traits::kTeam); !gpu.workload.empty() && team != "shared") {
      jobs[job.assign(gpu.workload).append("\n").append(team)].push_back(at);
    }
  }
  std::erase_if(suspects_, [&](const auto& entry) { return !jobs.contains(entry.first); });
  for (const auto& [workload, members] : jobs) {
    const auto odd = find_outliers(tracks, members);
    auto& [suspect, windows] = suspects_[workload];
    if (odd.size() != 1) {
      windows = 0;
    } else if (odd[0].first->entity->name == suspect) {
      windows = std::min(windows + 1, kFewestWindows);
    } else {
      windows = 1;
    }
    suspect.clear();
    if (odd.size() == 1) {
      suspect = odd[0].first->entity->name;
    }
    if (members.size() < 2) {
      continue;
    }
    for (const size_t at : members) {
      conditions[at].held_back = 0;
      if (windows >= kFewestWindows && tracks[at] != odd[0].first) {
        conditions[at].held_back = odd[0].second;
        conditions[at].straggler = odd[0].first->entity;
      }
    }
  }
}

HostTrack HostTrack::extract_ended_jobs() {
  std::set<std::string_view> running;
  for (const auto& [name, track] : gpus) {
    running.insert(track.entity->workload);
  }
  running.erase("");
  HostTrack ended(horizon_);
  for (auto track = finished.begin(); track != finished.end();) {
    const auto next = std::next(track);
    if (!running.contains(track->entity->workload)) {
      ended.finished.splice(ended.finished.end(), finished, track);
    }
    track = next;
  }
  return ended;
}

void HostTrack::judge_without_gpus(const WindowConditions& host, double seconds, bool job_works) {
  add_to_breakdown(still_without_gpus, host, {}, compute_measures({}, host.values, ""), seconds);
  if (job_works || is_warming_up_) {
    without_gpus.add(std::exchange(still_without_gpus, {}));
  }
  if (is_warming_up_) {
    without_gpus.count_as_startup();
  }
}

// On a watched node, a MIG instance or a disk that is gone would keep its findings and its room for ever.
void HostTrack::drop_silent_entities() {
  if (!horizon_) {
    return;
  }
  const auto is_gone = [now = window_end_, horizon = *horizon_](const auto& entry) {
    const auto& windows = entry.second.windows;
    return now - windows.last_time() > horizon && !windows.is_fresh(now);
  };
  std::erase_if(gpus, is_gone);
  std::erase_if(others, is_gone);
}

// Judges each GPU that had a sample, beside its job's other GPUs and the other busy GPUs of its model.
void HostTrack::judge_gpus(const std::vector<GpuTrack*>& sampled, const WindowConditions& host) {
  std::vector<WindowConditions> conditions(sampled.size(), host);
  find_stragglers(sampled, conditions);

  std::map<std::string_view, PeerGroup> busy_by_model;
  const auto is_busy = [](const GpuTrack& track) {
    return !track.frozen.episodes.active && utilization_of(track.windows.last) >= kBusyUtil;
  };
  for (const GpuTrack* track : sampled) {
    if (is_busy(*track)) {
      busy_by_model[track->entity->model].add(track->windows.last);
    }
  }

  for (size_t at = 0; at < sampled.size(); ++at) {
    GpuTrack& track = *sampled[at];
    if (horizon_) {
      conditions[at].fade = std::exp(-track.windows.seconds / *horizon_);
    }
    const GpuValues* own = nullptr;
    if (is_busy(track)) {
      own = &track.windows.last;
    }
    conditions[at].peers = busy_by_model[track.entity->model].medians_without(own);
    track.judge(conditions[at]);
  }
}

void HostTrack::close_window() {
  if (!is_known(std::exchange(window_start_, kUnknown))) {
    return;
  }
  for (const auto& [name, track] : gpus) {
    prefetch(&track, sizeof track);
  }
  drop_silent_entities();

  double seconds = 0;
  const WindowConditions host = close_others(seconds);
  std::vector<GpuTrack*> sampled;
  sampled.reserve(gpus.size());
  for (auto& [name, track] : gpus) {
    if (track.close_window()) {
      sampled.push_back(&track);
    }
  }
  // The series of a dead GPU often end, while it is still paid for.
  const double gpu_seconds = sampled.empty() ? seconds : sampled.front()->windows.seconds;
  for (auto& [name, track] : gpus) {
    if (track.is_down && std::ranges::count(sampled, &track) == 0) {
      track.add_dead_time(gpu_seconds);
    }
  }
  judge_gpus(sampled, host);
  const bool job_works =
      !is_known(life.first_time) || life.add_window(host, seconds, combined_gpu_activity(gpus, window_end_));
  if (sampled.empty() && seconds > 0 && !horizon_) {
    judge_without_gpus(host, seconds, job_works);
  }
}

}  // namespace gpusleuth::analysis
