#include "analysis/detectors/health_detectors.hpp"

#include "analysis/causes/measures.hpp"

namespace gpusleuth::analysis {

KeyReadings KeyReadings::of(const GpuValues& values) {
  return {values[Signal::gpu_temp], values[Signal::sm_clock], values[Signal::power], utilization_of(values)};
}

void Episodes::extend(double since, double time) {
  if (!std::exchange(active, true)) {
    ++count;
    // `since` may reach back into the episode before.
    double start = since;
    if (!list.empty()) {
      start = std::max(since, list.back().end);
    }
    begin_episode(list, start);
  }
  first = std::fmin(first, since);
  last = list.back().end = time;
}

std::vector<Episode> Episodes::all() const {
  std::vector<Episode> episodes = list;
  for (Episode& episode : episodes) {
    episode.holds = active && &episode == &episodes.back();
  }
  return episodes;
}

void FrozenDetector::observe(double time, const GpuValues& sample) {
  constexpr double kFewestRepeats = 4;
  // Longer than an exporter's collect interval, within which every scrape repeats.
  constexpr double kShortestSpan = 120;
  constexpr double kFewestToLearnFrom = 20;
  constexpr double kChance = 1e-5;
  // The profiling fields are not in every sample, which would look like a change. So NVML's utilisation is preferred.
  double util = sample[Signal::gpu_util];
  if (!is_known(util)) {
    util = utilization_of(sample);
  }
  // kUnknown is not equal to itself, so the two fields that may be missing become -1.
  const std::array now{sample[Signal::power], sample[Signal::gpu_temp], std::fmax(sample[Signal::sm_clock], -1),
                       std::fmax(util, -1)};
  if (!is_known(now[0]) && !is_known(now[1])) {
    return;
  }
  const bool energy_moved = is_known(energy_) && sample.has(Signal::energy) && sample[Signal::energy] != energy_;
  energy_has_moved_ = energy_has_moved_ || energy_moved;
  if (sample.has(Signal::energy)) {
    energy_ = sample[Signal::energy];
  }
  const bool busy = util >= kQuietUtil;
  if (std::exchange(previous_, now) != now || energy_moved) {
    if (busy && !episodes.active) {
      busy_samples_ += repeats_ + 1;
      const double weight = std::min(1.0, (repeats_ + 1) / std::min(busy_samples_, 200.0));
      repeat_rate_ += weight * ((repeats_ / (repeats_ + 1)) - repeat_rate_);
    }
    episodes.active = false;
    since_ = time;
    repeats_ = 0;
    return;
  }
  ++repeats_;
  // An idle GPU's coarse sensors repeat for hours, so only its energy counter can tell.
  const bool improbable =
      busy && busy_samples_ >= kFewestToLearnFrom && std::pow(std::max(repeat_rate_, 0.02), repeats_) < kChance;
  if (repeats_ >= kFewestRepeats && time - since_ >= kShortestSpan && (energy_has_moved_ || improbable)) {
    const double counted_until = episodes.active ? last_time_ : since_;
    episodes.seconds += time - counted_until;
    episodes.extend(since_, time);
    last_time_ = time;
    episodes.example = KeyReadings::of(sample);
  }
}

void FrozenDetector::skip(double seconds) {
  if (seconds < 0 || !episodes.active) {
    since_ += seconds;
    last_time_ += seconds;
  }
}

void HeatDetector::observe(double time, double seconds, const GpuValues& own, const GpuValues& peer) {
  constexpr double kWarm = 70;
  constexpr double kHot = 80;
  constexpr double kPowerCapAlone = 4;  // the clock events with only that bit set
  // Sound GPUs of one node differ by up to 15 degrees, with their place in the air flow.
  constexpr double kAbovePeers = 20;
  constexpr double kShortestSpan = 60;
  const double temperature = own[Signal::gpu_temp];
  const double clock = own[Signal::sm_clock];
  const double power = own[Signal::power];
  if (is_unknown_or_below(utilization_of(own), kBusyUtil) || !is_known(temperature)) {
    episodes.active = episodes.active && temperature >= kWarm;
    return;
  }
  if (clock >= own_best_clock_ || !is_known(own_best_clock_)) {
    if (clock == own_best_clock_) {
      power_at_best_ = std::fmax(power, power_at_best_);
    } else {
      power_at_best_ = power;
    }
    own_best_clock_ = clock;
  }
  best_clock_ = std::fmax(best_clock_, std::fmax(own_best_clock_, peer[Signal::sm_clock]));
  // A heavier job is hotter and slower too, but draws more power.
  const bool at_its_cap = power >= 0.9 * own[Signal::power_limit] || own[Signal::clock_events] == kPowerCapAlone;
  const bool beside_peers = temperature >= std::max(kWarm, peer[Signal::gpu_temp] + kAbovePeers) &&
                            peer.has(Signal::gpu_temp) && clock <= 0.9 * peer[Signal::sm_clock] &&
                            power <= 1.1 * peer[Signal::power];
  const bool beside_its_past = temperature >= kHot && clock <= 0.75 * own_best_clock_ && power <= 0.9 * power_at_best_;
  const bool suspect = !at_its_cap && (beside_peers || beside_its_past);
  recent_ = (recent_ << 1U).set(0, suspect);
  if (recent_.none()) {
    suspect_since_ = kUnknown;
  } else {
    suspect_since_ = std::fmin(suspect_since_, time);
  }
  if (suspect && recent_.count() > recent_.size() / 2 && time - suspect_since_ >= kShortestSpan) {
    episodes.extend(suspect_since_, time);
    episodes.seconds += seconds;
    // The best example is the hottest that has other GPUs beside it.
    if (std::pair(peer.has(Signal::gpu_temp), temperature) >=
        std::pair(is_known(peer_example.temperature), std::fmax(episodes.example.temperature, 0))) {
      episodes.example = KeyReadings::of(own);
      peer_example = KeyReadings::of(peer);
    }
  } else if (recent_.count() <= 2) {
    episodes.active = false;
  }
}

}  // namespace gpusleuth::analysis
