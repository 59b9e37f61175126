#include "diagnosis/gpu_state_track.hpp"

#include "analysis/conclusion.hpp"
#include "base/text.hpp"
#include "doctor/diagnose.hpp"
#include "model/hardware/gpu_models.hpp"
#include "model/readings/gpu_readings.hpp"

namespace gpusleuth::diagnosis {
namespace {

using doctor::ConditionInfo;
using doctor::kConditions;
using doctor::kJudgedAverages;

constexpr unsigned kFellOffBus = 79;

// Clocks and links change from one moment to the next, so a condition counts once it has held this often and this long.
// It ends after as many readings without it.
constexpr unsigned kAgreeingReadings = 3;
constexpr double kAgreeingSeconds = 10;

// An error counter's growth is taken over this span.
constexpr double kCountingSeconds = 60;

// Whether the signal says by itself that something is wrong, unlike a limit or a temperature.
bool is_flag(Signal signal) {
  using enum Signal;
  constexpr std::array kFlags{ecc_dbe_volatile, retired_sbe,     retired_dbe,         retired_pending,
                              remap_failed,     remap_pending,   sram_limit_exceeded, memory_unrepairable,
                              inforom_corrupt,  recovery_action, fabric_ready,        fabric_health,
                              peers_without_p2p};
  return std::ranges::count(kFlags, signal) > 0;
}

// A MIG instance, named "0.3", shares its GPU's faults.
Subject subject_of(const Entity& gpu) {
  Subject subject = analysis::subject_of(gpu);
  if (const auto parent = parse_number<unsigned>(cut(gpu.name, ".").first); parent && !subject.gpu) {
    subject = {.kind = "gpu", .pci = subject.pci, .gpu = parent};
  }
  return subject;
}

// Returns the error counter with that number. A saved state may hold any number, so a wrong one gives a harmless
// signal.
Signal counter_numbered(int number) {
  const std::optional<Signal> signal = signal_numbered(static_cast<uint32_t>(number));
  if (signal && doctor::is_judged(*signal)) {
    return *signal;
  }
  return Signal::pcie_replays;
}

bool last_episode_holds(const Finding& finding) { return finding.episodes.back().holds; }

bool is_of_error_counter(const Finding& finding) {
  return finding.id == FindingId::pcie_replays || finding.id == FindingId::p2p_link_errors;
}

}  // namespace

bool GpuStateTrack::note_entity(const EntityPointer& gpu) {
  if (gpu == entity_) {
    return false;
  }
  entity_ = gpu;
  sensors_ = doctor::sensors_of(is_amd_model(gpu->model), gpu->model);
  const std::string before = std::exchange(trouble_, gpu->trait(traits::kTrouble));
  if (!trouble_.empty()) {
    for (const Signal signal : kJudgedAverages) {
      latest_.at(signal) = kUnknown;
    }
    streaks_.clear();
  }
  return trouble_ != before;
}

bool GpuStateTrack::note_states(const Values& values) {
  bool must_judge = false;
  for (size_t place = kAveragedSignals; place < kSignals.size(); ++place) {
    const auto signal = static_cast<Signal>(place);
    const double value = values[signal];
    if (!is_known(value) || value == latest_.at(signal)) {
      continue;
    }
    const bool is_first = !is_known(std::exchange(latest_.at(signal), value));
    if (is_flag(signal)) {
      const double normal = signal == Signal::fabric_ready ? 1 : 0;
      must_judge = must_judge || !is_first || value != normal;
    } else if (value > 0 && !error_counter_name(signal).empty()) {
      // What a counter held at its first reading has not grown while we watched.
      const double base = is_first ? value : 0;
      counters_.try_emplace(info(signal).number, Counter{base});
    }
  }
  return must_judge;
}

// The gauge holds the last code, so a repeat shows only after another code or a 0. Our own points hold a code only
// once. So a GPU is off the bus while the gauge says so, and after that until its readings move again.
bool GpuStateTrack::note_xid(const Values& values) {
  constexpr double kHighestCode = 999;
  constexpr unsigned kSignsOfLife = 2;
  const bool was_lost = changes_since_loss_.has_value();
  const unsigned before = xid_;
  if (const double code = values[Signal::last_xid]; code >= 0 && code <= kHighestCode) {
    xid_ = static_cast<unsigned>(code);
  }
  const auto has_moved = [&](Signal signal) { return std::abs(values[signal] - latest_.at(signal)) > 0; };
  if (xid_ == kFellOffBus) {
    changes_since_loss_ = 0;
  } else if (changes_since_loss_ && std::ranges::any_of(kJudgedAverages, has_moved) &&
             ++*changes_since_loss_ >= kSignsOfLife) {
    changes_since_loss_.reset();
  }
  return xid_ != before || was_lost != changes_since_loss_.has_value();
}

void GpuStateTrack::note_key_readings(double time, const Values& values) {
  for (const Signal signal : kJudgedAverages) {
    if (values.has(signal)) {
      latest_.at(signal) = values[signal];
    }
  }
  // AMD has no bit for the thermal slowdown, only the nanoseconds spent in it.
  if (const double slowed = values[Signal::thermal_violation];
      sensors_ != doctor::Sensors::nvidia && is_known(slowed) && is_unknown_or_below(violation_time_, time)) {
    const double share =
        (slowed - std::exchange(latest_[Signal::thermal_violation], slowed)) / 1e9 / (time - violation_time_);
    thermal_share_ = kUnknown;
    if (share >= 0) {
      thermal_share_ = std::min(share, 1.0);
    }
    violation_time_ = time;
  }
}

bool GpuStateTrack::note_conditions(double time, const Values& values, double& start) {
  const doctor::Conditions now = doctor::conditions_of(latest_, sensors_, thermal_share_);
  if (!now.any() && streaks_.empty()) {
    return false;
  }
  bool must_judge = false;
  for (const ConditionInfo& about : kConditions) {
    const auto known = streaks_.find(about.condition);
    if (now.has(about.condition) && values.has(about.reading)) {
      Streak& streak = streaks_.try_emplace(about.condition, Streak{time}).first->second;
      streak.misses = 0;
      if (!streak.counts && ++streak.readings >= kAgreeingReadings && time - streak.since >= kAgreeingSeconds) {
        streak.counts = must_judge = true;
        start = std::min(start, streak.since);
      }
    } else if (!now.has(about.condition) && known != streaks_.end() &&
               (!known->second.counts || ++known->second.misses >= kAgreeingReadings)) {
      must_judge = must_judge || known->second.counts;
      streaks_.erase(known);
    }
  }
  return must_judge;
}

// Ends the span over which the error counters' growth is taken, and begins the next.
bool GpuStateTrack::close_counting(double time) {
  bool must_judge = counted_seconds_ == 0 && !counters_.empty();
  for (auto& [number, counter] : counters_) {
    const double total = latest_.at(counter_numbered(number));
    // One that fell was cleared.
    const double growth = std::max(total - counter.base, 0.0);
    must_judge = must_judge || growth > 0 || counter.growth > 0;
    counter = {total, growth};
  }
  counted_seconds_ = time - std::exchange(counted_from_, time);
  return must_judge;
}

void GpuStateTrack::observe(const InputInfo& input, const Point& point) {
  const double time = last_time_ = point.time;
  // After the clock was set back, the counting starts anew.
  counted_from_ = std::fmin(counted_from_, time);
  first_time_ = std::fmin(first_time_, time);
  double start = time;
  bool must_judge = note_entity(point.entity);
  must_judge = note_states(point.values) || must_judge;
  must_judge = note_xid(point.values) || must_judge;
  note_key_readings(time, point.values);
  must_judge = note_conditions(time, point.values, start) || must_judge;
  if (time - counted_from_ >= kCountingSeconds) {
    must_judge = close_counting(time) || must_judge;
  }
  if (must_judge) {
    judge(input, *point.entity, start);
  }
  if (std::ranges::none_of(streaks_, [](const auto& entry) { return entry.second.misses > 0; })) {
    last_steady_time_ = time;
  }
}

// Adds the Xid that the gauge holds, and Xid 79 for as long as the GPU is off the bus.
void GpuStateTrack::add_xids(const InputInfo& input, const Subject& subject, double time, Facts& facts) const {
  std::set<unsigned> codes{xid_};
  if (changes_since_loss_) {
    codes.insert(kFellOffBus);
  }
  codes.erase(0);
  const std::string_view verb = time == first_time_ ? "already holds" : "turns to";
  for (const unsigned code : codes) {
    const std::string text = fmt::format("DCGM_FI_DEV_XID_ERRORS {} {} {}", verb, code,
                                         analysis::describe_time(input.settings, input.start, time));
    facts.events.push_back({.kind = EventKind::xid,
                            .pci = subject.pci,
                            .code = code,
                            .count = 1,
                            .evidence = {{input.settings.source, 0, text}},
                            .gpu = subject.gpu});
  }
}

// Returns the latest readings as the facts that a scrape at `time` would give.
Facts GpuStateTrack::facts_of(const InputInfo& input, const Entity& gpu, double time) const {
  const std::string when = analysis::describe_time(input.settings, input.start, time);
  const auto cite = [&](std::string text) { return Evidence{input.settings.source, 0, std::move(text)}; };
  const Subject subject = subject_of(gpu);
  Facts facts{.host = gpu.host};
  const Vendor vendor = is_amd_model(gpu.model) ? Vendor::amd : Vendor::nvidia;
  GpuFacts& own = facts.gpus.emplace_back(GpuFacts{vendor, subject.gpu, subject.pci, subject.uuid, gpu.model});
  own.listed = cite("");
  // The rules are not shown what has not yet held for long enough.
  Values shown = latest_.to_values();
  for (const auto& [condition, streak] : streaks_) {
    if (streak.counts) {
      continue;
    }
    const ConditionInfo& about = kConditions.at(static_cast<size_t>(condition));
    if (about.bit == 0) {
      shown[about.reading] = kUnknown;
    } else {
      shown[about.reading] = doctor::clock_events_of(shown) & ~about.bit;
    }
  }
  for (const SignalInfo& about : kSignals) {
    if (shown.has(about.signal)) {
      add_signal_to_facts(
          own, about.signal, shown[about.signal],
          cite(fmt::format("{} is {} {}", about.name, format_with_unit(shown[about.signal], about.unit), when)));
    }
  }
  if (shown.has(Signal::thermal_violation) && is_known(thermal_share_)) {
    own.set(GpuDetail::thermal_share, thermal_share_,
            cite(fmt::format("slowed by heat for {:.0f}% of the time {}", 100 * thermal_share_, when)));
  }
  if (!trouble_.empty()) {
    own.trouble = {gpu_state_named(trouble_),
                   cite(fmt::format("the driver's state for it is '{}' {}", trouble_, when))};
  }
  add_xids(input, subject, time, facts);
  for (const auto& [number, counter] : counters_) {
    const Signal signal = counter_numbered(number);
    const auto count = std::ranges::find(own.errors, error_counter_name(signal), &ErrorCount::name);
    // findings() makes the span unknown to have the totals judged.
    if (count != own.errors.end() && is_known(counted_seconds_)) {
      count->growth = counter.growth;
      count->seconds = counted_seconds_;
    }
  }
  return facts;
}

void GpuStateTrack::add_finding(Finding found, double start, bool is_watched) {
  auto known = std::ranges::find(findings_, found.key, &Finding::key);
  if (known == findings_.end()) {
    known = findings_.insert(known, found);
  } else if (known->severity == Severity::info && found.severity > Severity::info) {
    *known = found;
  }
  const bool begins = known->episodes.empty() || !last_episode_holds(*known);
  double count = known->count;
  if (begins && !known->episodes.empty()) {
    ++count;
  }
  count = std::max(found.count, count);
  // A report on a span is worded as at the worst time, and one on a watched node as at present.
  if (found.severity > known->severity || (is_watched && (begins || found.severity != known->severity))) {
    found.episodes = std::move(known->episodes);
    *known = std::move(found);
  }
  known->count = count;
  if (begins) {
    begin_episode(known->episodes, start);
  }
}

// Runs doctor's rules on the latest readings. A finding that is new begins an episode at `start`, and one that is gone
// ends its episode.
void GpuStateTrack::judge(const InputInfo& input, const Entity& gpu, double start) {
  const std::optional<double> horizon = input.settings.horizon;
  // The rules will not find a condition that is about to end, so it ends now.
  std::erase_if(streaks_, [](const auto& entry) { return entry.second.misses > 0; });
  std::vector<Finding> found = doctor::apply_rules({facts_of(input, gpu, last_time_)}).findings;
  for (Finding& finding : found) {
    if (finding.subject.kind == "gpu") {
      finding.subject = subject_of(gpu);
      finding.key = finding.make_key();
    }
  }
  for (Finding& known : findings_) {
    // An alarm that has become mere information has ended.
    std::erase_if(found, [&](const Finding& now) {
      return now.key == known.key && now.severity == Severity::info && known.severity > Severity::info;
    });
    if (last_episode_holds(known) && std::ranges::count(found, known.key, &Finding::key) == 0) {
      Episode& episode = known.episodes.back();
      episode = {episode.start, std::fmax(episode.start, last_steady_time_), false};
    }
  }
  for (Finding& finding : found) {
    add_finding(std::move(finding), start, horizon.has_value());
  }
  std::erase_if(findings_, [&](const Finding& known) {
    return horizon && !last_episode_holds(known) && last_time_ - known.episodes.back().end > *horizon;
  });
}

std::vector<Finding> GpuStateTrack::findings(const InputInfo& input, const Entity& gpu, bool by_totals) const {
  if (findings_.empty() && streaks_.empty() && counters_.empty()) {
    return {};
  }
  // What has held in every reading counts, however few they are, as it would in a scrape.
  GpuStateTrack closed = *this;
  double start = last_time_;
  bool must_judge = false;
  for (auto& [condition, streak] : closed.streaks_) {
    if (!streak.counts && streak.since - first_time_ < 1) {
      streak.counts = must_judge = true;
      start = streak.since;
    }
  }
  const auto has_grown = [&](const auto& entry) {
    return latest_.at(counter_numbered(entry.first)) > entry.second.base;
  };
  if (std::ranges::any_of(counters_, has_grown)) {
    must_judge = closed.close_counting(last_time_) || must_judge;
  }
  if (by_totals && counted_seconds_ == 0 && !counters_.empty()) {
    closed.counted_seconds_ = kUnknown;
    must_judge = true;
  }
  if (must_judge) {
    closed.judge(input, gpu, start);
  }

  std::vector<Finding> all = std::move(closed.findings_);
  for (Finding& finding : all) {
    Episode& latest = finding.episodes.back();
    if (latest.holds) {
      latest.end = std::fmax(latest.start, last_steady_time_);
    }
    if (input.settings.dated) {
      finding.first = {.time = finding.episodes.front().start};
      // An Xid happens once, however long the gauge holds it.
      const double last = finding.id == FindingId::gpu_xid ? latest.start : latest.end;
      finding.last = {.time = last};
    }
  }
  // A link's errors come in bursts, so they count for a while after the last, as they do in the agent.
  if (const std::optional<double> horizon = input.settings.horizon) {
    std::erase_if(all, [&](const Finding& finding) {
      return !last_episode_holds(finding) &&
             !(is_of_error_counter(finding) && last_time_ - finding.episodes.back().end <= *horizon);
    });
  }
  return all;
}

void GpuStateTrack::note_checked(LayerResults& layer_results) const {
  const auto note = [&](Layer layer, std::string_view what, bool is_known) {
    if (std::vector<std::string>& checked = layer_results[layer].checked;
        is_known && std::ranges::count(checked, what) == 0) {
      checked.emplace_back(what);
    }
  };
  note(Layer::gpu, "ECC", latest_.has(Signal::ecc_dbe_volatile) || latest_.has(Signal::remap_failed));
  note(Layer::gpu, "temperature", latest_.has(Signal::gpu_temp));
  note(Layer::gpu, "slowdowns", latest_.has(Signal::clock_events) || is_known(thermal_share_));
  note(Layer::pcie, "link width", latest_.has(Signal::pcie_width) && latest_.has(Signal::pcie_max_width));
  note(Layer::pcie, "replays", latest_.has(Signal::pcie_replays));
}

std::string_view GpuStateTrack::down_reason() const {
  if (trouble_.empty() && changes_since_loss_) {
    return name_of(GpuState::lost);
  }
  return trouble_;
}

}  // namespace gpusleuth::diagnosis
