#include "analysis/tracks/gpu_track.hpp"

#include "base/prefetch.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

// A pause of up to this many seconds is a wait within the job's loop, provided that more than a blip of work came
// before it.
constexpr double kLongestWait = 60;
// Creating a context and loading weights run kernels for fewer seconds than this.
constexpr double kFirstKernels = 3;
// A longer window is a single sample of a slow log. Even if it holds a job's start or end, most of it is something
// else.
constexpr double kLongestEdge = 2 * kWindowSeconds;

// Makes impossible values unknown: DCGM's markers for "no value", and the absurd PCIe rates that some drivers give.
GpuValues plausible(GpuValues values) {
  static constexpr auto kHighest = std::to_array<std::pair<Signal, double>>({{Signal::gpu_util, 100},
                                                                             {Signal::memory_util, 100},
                                                                             {Signal::graphics_active, 1.01},
                                                                             {Signal::sm_active, 1.01},
                                                                             {Signal::tensor_active, 1.01},
                                                                             {Signal::dram_active, 1.01},
                                                                             {Signal::gpu_temp, 150},
                                                                             {Signal::power, 5000},
                                                                             {Signal::sm_clock, 10000},
                                                                             {Signal::fb_used, 1e7},
                                                                             {Signal::fb_total, 1e7},
                                                                             {Signal::energy, 9e18},
                                                                             {Signal::clock_events, 1e6},
                                                                             {Signal::pcie_gen, 8},
                                                                             {Signal::pcie_width, 32},
                                                                             {Signal::pcie_rx_bytes, 130e9},
                                                                             {Signal::pcie_tx_bytes, 130e9},
                                                                             {Signal::nvlink_rx_bytes, 1e13},
                                                                             {Signal::nvlink_tx_bytes, 1e13}});
  for (const auto& [signal, highest] : kHighest) {
    if (double& value = values.at(signal); value < 0 || value > highest) {
      value = kUnknown;
    }
  }
  if (!values.has(Signal::fb_total)) {
    values[Signal::fb_total] = values[Signal::fb_used] + values[Signal::fb_free];
  }
  return values;
}

}  // namespace

void add_to_breakdown(TimeBreakdown& breakdown, const WindowConditions& conditions, const GpuValues& values,
                      const Measures& measures, double seconds) {
  const TreePath path = walk_tree(measures);
  Tally& tally = breakdown.tallies[path];
  tally.add_time(seconds, seconds * lost_share(*path.leaf, measures), conditions.time - seconds, conditions.time);
  tally.note_latest(conditions.disk, conditions.straggler);
  tally.values.add(values, seconds);
  tally.values.add(conditions.values, seconds);
  tally.measures.add(measures, seconds);
}

void GpuTrack::observe(const Point& point) {
  const GpuValues values = plausible(point.values);
  const double elapsed = point.time - windows.last_time();
  const double seconds = windows.observe(point.time, values);
  ++pace_samples_;
  if (is_known(elapsed)) {
    frozen.skip(elapsed - seconds);
  }
  frozen.observe(point.time, values);
  if (values.has(Signal::power) && !frozen.episodes.active && !is_unheld(values)) {
    joules = std::fmax(joules, 0) + (values[Signal::power] * seconds);
  }
  warm_up.observe(point.time, seconds, values, !has_started());
  count_slowing(values, point.time, seconds);
  if (const double util = utilization_of(values); is_known(util)) {
    closing_util_ = std::fmin(util, values[Signal::gpu_util]);
    if (!is_known(opening_util_)) {
      opening_util_ = closing_util_;
    }
  }
}

void GpuTrack::count_slowing(const GpuValues& values, double time, double seconds) {
  constexpr unsigned kSlowingEvents = kThermalClockEvents | kPowerBrakeClockEvent | (1U << 3U);
  // AMD has no bit for it, only the nanoseconds spent so.
  double slowed_share = kUnknown;
  if (const double violation = values[Signal::thermal_violation]; is_known(violation)) {
    slowed_share =
        (violation - std::exchange(violation_, violation)) / 1e9 / (time - std::exchange(violation_time_, time));
  }
  if (values.has(Signal::clock_events)) {
    if ((static_cast<unsigned>(values[Signal::clock_events]) & kSlowingEvents) != 0) {
      ++slowed_sum_;
    }
    ++slowed_samples_;
  } else if (slowed_share >= 0 && seconds > 0) {
    slowed_sum_ += std::min(slowed_share, 1.0);
    ++slowed_samples_;
  }
}

bool GpuTrack::close_window() {
  using enum Signal;
  constexpr float kLongestHold = 30;
  static constexpr std::array<Signal, kHeldSignals> kHeld{
      graphics_active, sm_active,       tensor_active,   dram_active, fp32_active, fp64_active, pcie_rx_bytes,
      pcie_tx_bytes,   nvlink_rx_bytes, nvlink_tx_bytes, power,       gpu_temp,    sm_clock,    fb_used};
  const GpuValues before = windows.last;
  if (!windows.close()) {
    return false;
  }
  // For judge(), which comes once all windows of the host are closed.
  prefetch(entity.get(), sizeof(Entity));
  for (const auto& entry : breakdown_.tallies) {
    prefetch(&entry, sizeof entry);
  }
  GpuValues& now = windows.last;
  // Old activity says nothing once the utilisation shows that the GPU has changed what it does, or does not answer.
  // A MIG instance has no such utilisation.
  bool is_alike = now.has(fb_used);
  if (before.has(gpu_util)) {
    is_alike = std::abs(now[gpu_util] - before[gpu_util]) < 50;
  }
  for (size_t at = 0; at < kHeld.size(); ++at) {
    const Signal signal = kHeld.at(at);
    float& held = held_seconds_.at(at);
    const bool is_new = is_known(now.at(signal));
    if (is_new) {
      held = 0;
    } else {
      held = std::min(held + static_cast<float>(windows.seconds), 2 * kLongestHold);
    }
    if (!is_new && held <= kLongestHold && is_alike) {
      now.at(signal) = before.at(signal);
    }
  }
  return true;
}

bool GpuTrack::has_started() const { return kernel_seconds_ >= kFirstKernels || has_stepped_; }

void GpuTrack::judge(const WindowConditions& conditions) {
  const double seconds = windows.seconds;
  const bool is_warm_up = warm_up.close_window() && seconds <= kLongestEdge;
  if (std::exchange(opening_util_, kUnknown) >= kBusyUtil && closing_util_ < kQuietUtil &&
      !is_known(since_busy_seconds_)) {
    // The job's only busy stretch may lie between its warm-up and its end.
    since_busy_seconds_ = 0;
  }
  const GpuValues& values = windows.last;
  slowed_ = kUnknown;
  if (slowed_samples_ > 0) {
    slowed_ = slowed_sum_ / slowed_samples_;
  }
  slowed_sum_ = slowed_samples_ = 0;
  if (conditions.fade < 1) {
    breakdown_.fade(conditions.fade);
    winding_down_.fade(conditions.fade);
    pause_.breakdown.fade(conditions.fade);
  }
  if (conditions.time - last_spin_end_ > kLongestShutdown) {
    clear_last_spin();
  }
  if (frozen.episodes.active || is_down) {
    breakdown_.dead_seconds += seconds;
    return;
  }
  heat.observe(conditions.time, seconds, values, conditions.peers);
  const double util = utilization_of(values);
  memory.observe(conditions.time, values[Signal::fb_used], values[Signal::fb_total], util);
  if (!is_known(util) || seconds <= 0) {
    return;
  }
  note_pace(util);
  if (is_unheld(values) && entity->workload.empty()) {
    forget_job(conditions.time);
    breakdown_.unused_seconds += seconds;
    return;
  }

  Measures measures = compute_measures(values, conditions.values, entity->model);
  slowed_ = slowed_share_at(util);
  measures[Measure::slowed] = slowed_;
  measures[Measure::clock_loss] = 1 - (values[Signal::sm_clock] / heat.best_clock());
  measures[Measure::held_back] = conditions.held_back;
  const bool spinning = !conditions.steps_advanced && looks_like_spin(values, past_, entity->model);
  measures[Measure::spinning] = spinning ? 1 : 0;

  Pause::Kind kind = Pause::Kind::none;
  if (spinning) {
    kind = Pause::Kind::spin;
  } else if (util < kQuietUtil) {
    kind = Pause::Kind::quiet;
  }
  if (kind != pause_.kind) {
    end_pause(conditions.time - seconds, true);
    pause_.kind = kind;
  }
  if (kind == Pause::Kind::none) {
    add_work_window(conditions, values, measures);
  } else {
    add_pause_window(conditions, values, measures);
  }
  if (is_warm_up) {
    for (TimeBreakdown* breakdown : {&breakdown_, &winding_down_, &last_spin_, &pause_.breakdown}) {
      warm_up.leave_out(*breakdown, conditions.time);
    }
  }
  has_stepped_ = conditions.has_stepped;
}

void GpuTrack::note_pace(double util) {
  Numbers<PacePart, 4> pace;
  pace[PacePart::utilization] = util;
  pace[PacePart::sm_active] = windows.last[Signal::sm_active];
  pace[PacePart::sm_clock] = windows.last[Signal::sm_clock];
  pace[PacePart::slowed] = heat.is_slowed_now() ? 1 : slowed_;
  pace_.add(pace, windows.seconds);
  pace_seconds_ += windows.seconds;
}

// Returns the share of the last window in which work was slowed, or kUnknown if the GPU does not report that.
double GpuTrack::slowed_share_at(double util) const {
  if (heat.is_slowed_now() && util >= kBusyUtil) {
    return 1;
  }
  // Some idle cards show the thermal bit all the time.
  if (util < 50 && is_known(slowed_)) {
    return 0;
  }
  return slowed_;
}

void GpuTrack::add_pause_window(const WindowConditions& conditions, const GpuValues& values, const Measures& measures) {
  const double seconds = windows.seconds;
  pause_.seconds += seconds;
  ++pause_.windows;
  // Trouble that the host gets into after a GPU has gone idle is not why it rests.
  const bool is_idle = pause_.idle_seconds > kLongestWait && !conditions.values.has(Signal::job_cores);
  Measures causes = measures;
  if (is_idle) {
    causes = compute_measures(values, {}, entity->model);
  }
  if (walk_tree(causes).leaf == &leaf_named("idle")) {
    pause_.idle_seconds += seconds;
  }
  add_to_breakdown(pause_.breakdown, conditions, values, causes, seconds);
}

void GpuTrack::add_work_window(const WindowConditions& conditions, const GpuValues& values, const Measures& measures) {
  // Compiling and tuning kernels keep a GPU partly busy.
  constexpr double kLongestRamp = 15;
  const double seconds = windows.seconds;
  const double util = utilization_of(values);
  if (util >= kBusyUtil) {
    if (!is_known(since_busy_seconds_) && worked_seconds_ <= kLongestRamp && seconds > kWindowSeconds / 2) {
      warm_up.leave_out(breakdown_, conditions.time);
    }
    since_busy_seconds_ = 0;
  } else {
    since_busy_seconds_ += seconds;
  }
  if (util < kBusyUtil && since_busy_seconds_ < kLongestEdge) {
    add_to_breakdown(winding_down_, conditions, values, measures, seconds);
  } else {
    if (!winding_down_.tallies.empty()) {
      breakdown_.add(std::exchange(winding_down_, {}));
    }
    add_to_breakdown(breakdown_, conditions, values, measures, seconds);
  }
  worked_seconds_ += seconds;
  burst_seconds_ += seconds * util / 100;
  kernel_seconds_ += seconds * util / 100;
  has_worked_ = true;
  past_.add(values);
  // Where nobody names the job, other memory means another job.
  if (entity->workload.empty() && std::abs(values[Signal::fb_used] - held_mib_) > 0.1 * held_mib_) {
    activity = {};
  }
  held_mib_ = values[Signal::fb_used];
  double level = util;
  if (values.has(Signal::sm_active)) {
    level = 100 * values[Signal::sm_active];
  }
  activity.observe(conditions.time, seconds, level);
}

TimeBreakdown GpuTrack::pause_before_work() const {
  TimeBreakdown classified = pause_.breakdown;
  const double seconds = pause_.seconds;
  const bool is_short = seconds <= kLongestWait;
  // A pause before the job's first real work is its start-up. A short one after enough work is a wait for the host.
  if (!has_started() && !(is_short && warm_up.was_running())) {
    if (seconds <= kLongestStartup) {
      classified.count_as_startup();
    }
  } else if (is_short && (!has_worked_ || 100 * burst_seconds_ >= kQuietUtil * seconds)) {
    classified.rename(leaf_named("idle"), leaf_named("starved"));
  }
  classified.add(winding_down_);
  return classified;
}

TimeBreakdown GpuTrack::pause_at_end(JobState job) const {
  TimeBreakdown classified = pause_.breakdown;
  // A sample of a running job may just end between two of its bursts.
  const bool is_excerpt = job == JobState::running && warm_up.was_running();
  const double work_seconds = is_excerpt ? kernel_seconds_ : worked_seconds_;
  const bool is_edge = pause_.kind == Pause::Kind::quiet && pause_.seconds <= kLongestWait &&
                       (pause_.seconds <= work_seconds || (warm_up.saw_start() && !has_started()));
  if (job == JobState::stalled) {
    // No change to the loader or the loop would end this wait.
    for (const std::string_view leaf : {"thread", "cpus", "starved"}) {
      classified.rename(leaf_named(leaf), leaf_named("idle"));
    }
  } else if (pause_.kind == Pause::Kind::spin && hung_seconds() < kShortestHang) {
    classified.rename(leaf_named("hang"), leaf_named("communication"));
  } else if (is_edge) {
    classified.count_as_startup();
  }
  TimeBreakdown last_work = winding_down_;
  if (job != JobState::running || is_edge) {
    last_work.count_as_startup();
  }
  classified.add(last_work);
  return classified;
}

// The job has gone on after the spin, so that was a long collective and no hang.
void GpuTrack::clear_last_spin() {
  last_spin_.rename(leaf_named("hang"), leaf_named("communication"));
  breakdown_.add(std::exchange(last_spin_, {}));
  last_spin_end_ = kUnknown;
}

// The GPU is free now, so its next work is another job's.
void GpuTrack::forget_job(double time) {
  end_pause(time, false);
  worked_seconds_ = kernel_seconds_ = 0;
  past_ = {};
  has_stepped_ = false;
  since_busy_seconds_ = kUnknown;
  warm_up = {};
  warm_up.note_start(time);
}

void GpuTrack::end_pause(double time, bool work_follows) {
  // Work that stops leaves `winding_down_` open: only the pause after it shows whether that was the job's end.
  if (is_spinning() && work_follows) {
    clear_last_spin();
    breakdown_.add(std::exchange(winding_down_, {}));
    if (hung_seconds() < kLongestCollective) {
      last_spin_.add(pause_.breakdown);
    } else {
      breakdown_.add(pause_.breakdown);
    }
    last_spin_end_ = time;
  } else if (!work_follows) {
    breakdown_.add(pause_at_end(JobState::ended));
    winding_down_ = {};
  } else if (is_paused()) {
    breakdown_.add(pause_before_work());
    winding_down_ = {};
  }
  if (kernel_seconds_ < kFirstKernels) {
    longest_pause_ = 0;
  } else {
    longest_pause_ = std::max(longest_pause_, pause_.seconds);
  }
  if (pause_.kind != Pause::Kind::none) {
    burst_seconds_ = 0;
  }
  if (!work_follows) {
    activity = {};
  } else if (worked_seconds_ > 0 && pause_.seconds <= kLongestWait) {
    activity.observe(time, pause_.seconds, 0);
  }
  pause_ = {};
}

// A spin needs several windows, since samples that are minutes apart may each have met a different short collective.
double GpuTrack::hung_seconds() const {
  constexpr size_t kFewestWindows = 6;
  if (pause_.kind == Pause::Kind::spin && pause_.windows >= kFewestWindows) {
    return pause_.seconds;
  }
  return 0;
}

double GpuTrack::stopped_seconds() const {
  const bool stopped = pause_.kind == Pause::Kind::quiet && kernel_seconds_ >= kLongestWait &&
                       pause_.seconds >= std::max(kLongestCollective, 2 * longest_pause_);
  if (stopped) {
    return pause_.seconds;
  }
  return 0;
}

Pace GpuTrack::collect_pace() {
  const auto means = std::exchange(pace_, {}).get();
  return {entity,
          std::exchange(pace_samples_, 0),
          std::exchange(pace_seconds_, 0),
          means[PacePart::utilization],
          means[PacePart::sm_active],
          means[PacePart::sm_clock],
          means[PacePart::slowed] >= 0.5 && means[PacePart::utilization] >= 50,
          has_worked_,
          hung_seconds()};
}

TimeBreakdown GpuTrack::breakdown(JobState job) const {
  TimeBreakdown all = last_spin_;
  if (job != JobState::stalled) {
    all.rename(leaf_named("hang"), leaf_named("communication"));
  }
  all.add(breakdown_);
  all.add(pause_at_end(job));
  return all;
}

}  // namespace gpusleuth::analysis
