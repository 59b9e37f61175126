#include "analysis/tracks/gpu_track.hpp"

#include "base/prefetch.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

// A pause that is shorter is a wait within the job's rhythm, if more than a blip of work came before it.
constexpr double kLongestWait = 60;
// Creating a context and loading weights run kernels for less than this.
constexpr double kFirstKernels = 3;
// A window that is longer is one sample of a slow log, and mostly not the start or the end that it may hold.
constexpr double kLongestEdge = 2 * kWindowSeconds;

// DCGM's marks for "no value", and the absurd PCIe rates that some drivers give.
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

void enter(Ledger& ledger, const Surroundings& around, const GpuValues& values, const Measures& measures,
           double seconds) {
  const Path path = decide(measures);
  Tally& tally = ledger.tallies[path];
  tally.add_time(seconds, seconds * lost_share(*path.leaf, measures), around.time - seconds, around.time);
  tally.note_latest(around.disk, around.straggler);
  tally.values.add(values, seconds);
  tally.values.add(around.values, seconds);
  tally.measures.add(measures, seconds);
}

void GpuTrack::observe(const Point& point) {
  const GpuValues values = plausible(point.values);
  const double elapsed = point.time - windows.last_time();
  const double seconds = windows.observe(point.time, values);
  ++pace_samples_;
  frozen.skip(is_known(elapsed) ? elapsed - seconds : 0);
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
  for (const auto& entry : ledger_.tallies) {
    prefetch(&entry, sizeof entry);
  }
  GpuValues& now = windows.last;
  // Old activity says nothing once the utilisation shows that the GPU has changed what it does, or does not answer.
  // A MIG instance has no such utilisation.
  const bool is_alike = before.has(gpu_util) ? std::abs(now[gpu_util] - before[gpu_util]) < 50 : now.has(fb_used);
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

void GpuTrack::judge(const Surroundings& around) {
  const double seconds = windows.seconds;
  const bool is_warm_up = warm_up.close_window() && seconds <= kLongestEdge;
  if (std::exchange(opening_util_, kUnknown) >= kBusyUtil && closing_util_ < kQuietUtil &&
      !is_known(since_busy_seconds_)) {
    // The job's only busy stretch may lie between its warm-up and its end.
    since_busy_seconds_ = 0;
  }
  const GpuValues& values = windows.last;
  slowed_ = slowed_samples_ > 0 ? slowed_sum_ / slowed_samples_ : kUnknown;
  slowed_sum_ = slowed_samples_ = 0;
  if (around.fade < 1) {
    ledger_.fade(around.fade);
    winding_down_.fade(around.fade);
    pause_.ledger.fade(around.fade);
  }
  if (around.time - last_spin_end_ > kLongestShutdown) {
    settle_last_spin();
  }
  if (frozen.episodes.active || is_down) {
    ledger_.dead_seconds += seconds;
    return;
  }
  heat.observe(around.time, seconds, values, around.peers);
  const double util = utilization_of(values);
  memory.observe(around.time, values[Signal::fb_used], values[Signal::fb_total], util);
  if (!is_known(util) || seconds <= 0) {
    return;
  }
  Numbers<PacePart, 4> pace;
  pace[PacePart::utilization] = util;
  pace[PacePart::sm_active] = values[Signal::sm_active];
  pace[PacePart::sm_clock] = values[Signal::sm_clock];
  pace[PacePart::slowed] = heat.is_slowed_now() ? 1 : slowed_;
  pace_.add(pace, seconds);
  pace_seconds_ += seconds;
  if (is_unheld(values) && entity->workload.empty()) {
    forget_job(around.time);
    ledger_.unused_seconds += seconds;
    return;
  }

  Measures measures = measure(values, around.values, entity->model);
  // Some idle cards show the thermal bit all the time.
  measures[Measure::slowed] = heat.is_slowed_now() && util >= kBusyUtil ? 1 : (util >= 50 ? slowed_ : slowed_ * 0);
  slowed_ = measures[Measure::slowed];
  measures[Measure::clock_loss] = 1 - (values[Signal::sm_clock] / heat.best_clock());
  measures[Measure::held_back] = around.held_back;
  const bool spinning = !around.steps_advanced && looks_like_spin(values, past_, entity->model);
  measures[Measure::spinning] = spinning ? 1 : 0;

  const Pause::Kind kind = spinning ? Pause::Kind::spin : (util < kQuietUtil ? Pause::Kind::quiet : Pause::Kind::none);
  if (kind != pause_.kind) {
    end_pause(around.time - seconds, true);
    pause_.kind = kind;
  }
  if (kind == Pause::Kind::none) {
    enter_work(around, values, measures);
  } else {
    enter_pause(around, values, measures);
  }
  if (is_warm_up) {
    for (Ledger* ledger : {&ledger_, &winding_down_, &last_spin_, &pause_.ledger}) {
      warm_up.leave_out(*ledger, around.time);
    }
  }
  has_stepped_ = around.has_stepped;
}

void GpuTrack::enter_pause(const Surroundings& around, const GpuValues& values, const Measures& measures) {
  const double seconds = windows.seconds;
  pause_.seconds += seconds;
  ++pause_.windows;
  // Trouble that the host gets into after a GPU has gone idle is not why it rests.
  const bool is_idle = pause_.idle_seconds > kLongestWait && !around.values.has(Signal::job_cores);
  const Measures causes = is_idle ? measure(values, {}, entity->model) : measures;
  if (decide(causes).leaf == &leaf_named("idle")) {
    pause_.idle_seconds += seconds;
  }
  enter(pause_.ledger, around, values, causes, seconds);
}

void GpuTrack::enter_work(const Surroundings& around, const GpuValues& values, const Measures& measures) {
  // Compiling and tuning kernels keep a GPU partly busy.
  constexpr double kLongestRamp = 15;
  const double seconds = windows.seconds;
  const double util = utilization_of(values);
  if (util >= kBusyUtil) {
    if (!is_known(since_busy_seconds_) && worked_seconds_ <= kLongestRamp && seconds > kWindowSeconds / 2) {
      warm_up.leave_out(ledger_, around.time);
    }
    since_busy_seconds_ = 0;
  } else {
    since_busy_seconds_ += seconds;
  }
  if (util < kBusyUtil && since_busy_seconds_ < kLongestEdge) {
    enter(winding_down_, around, values, measures, seconds);
  } else {
    if (!winding_down_.tallies.empty()) {
      ledger_.add(std::exchange(winding_down_, {}));
    }
    enter(ledger_, around, values, measures, seconds);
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
  activity.observe(around.time, seconds, values.has(Signal::sm_active) ? 100 * values[Signal::sm_active] : util);
}

Ledger GpuTrack::settle_before_work() const {
  Ledger settled = pause_.ledger;
  const double seconds = pause_.seconds;
  const bool is_short = seconds <= kLongestWait;
  if (!has_started() && !(is_short && warm_up.was_running())) {
    if (seconds <= kLongestStartup) {
      settled.count_as_startup();
    }
  } else if (is_short && (!has_worked_ || 100 * burst_seconds_ >= kQuietUtil * seconds)) {
    settled.rename(leaf_named("idle"), leaf_named("starved"));
  }
  settled.add(winding_down_);
  return settled;
}

Ledger GpuTrack::settle_at_end(JobState job) const {
  Ledger settled = pause_.ledger;
  // A sample of a running job may just end between two of its bursts.
  const double work_seconds = job == JobState::running && warm_up.was_running() ? kernel_seconds_ : worked_seconds_;
  const bool is_edge = pause_.kind == Pause::Kind::quiet && pause_.seconds <= kLongestWait &&
                       (pause_.seconds <= work_seconds || (warm_up.saw_start() && !has_started()));
  if (job == JobState::standing_still) {
    // No change to the loader or the loop would end this wait.
    for (const std::string_view leaf : {"thread", "cpus", "starved"}) {
      settled.rename(leaf_named(leaf), leaf_named("idle"));
    }
  } else if (pause_.kind == Pause::Kind::spin && hung_seconds() < kShortestHang) {
    settled.rename(leaf_named("hang"), leaf_named("communication"));
  } else if (is_edge) {
    settled.count_as_startup();
  }
  Ledger last_work = winding_down_;
  if (job != JobState::running || is_edge) {
    last_work.count_as_startup();
  }
  settled.add(last_work);
  return settled;
}

void GpuTrack::settle_last_spin() {
  last_spin_.rename(leaf_named("hang"), leaf_named("communication"));
  ledger_.add(std::exchange(last_spin_, {}));
  last_spin_end_ = kUnknown;
}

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
    settle_last_spin();
    ledger_.add(std::exchange(winding_down_, {}));
    (hung_seconds() < kLongestCollective ? last_spin_ : ledger_).add(pause_.ledger);
    last_spin_end_ = time;
  } else if (is_paused() || !work_follows) {
    ledger_.add(work_follows ? settle_before_work() : settle_at_end(JobState::ended));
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

// Samples that are minutes apart may each have met another short collective.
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

Pace GpuTrack::take_pace() {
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

Ledger GpuTrack::ledger(JobState job) const {
  Ledger all = last_spin_;
  if (job != JobState::standing_still) {
    all.rename(leaf_named("hang"), leaf_named("communication"));
  }
  all.add(ledger_);
  all.add(settle_at_end(job));
  return all;
}

}  // namespace gpusleuth::analysis
