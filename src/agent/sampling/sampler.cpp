#include "agent/sampling/sampler.hpp"

#include <algorithm>
#include <utility>

#include "agent/sampling/source_list.hpp"
#include "base/files.hpp"
#include "base/version.hpp"

namespace gpusleuth {
namespace {

double to_millionths(double value) { return std::round(value * 1e6) / 1e6; }

// NVIDIA's GPUs keep nvidia-smi's numbers. On a host with both, AMD's follow them.
void number_gpus(std::vector<Gpu>& gpus) {
  unsigned nvidia_count = 0;
  for (Gpu& gpu : gpus) {
    const bool nvidia = gpu.identity.vendor == Vendor::nvidia;
    gpu.index = gpu.vendor_index + (nvidia ? 0 : nvidia_count);
    if (nvidia) {
      nvidia_count = std::max(nvidia_count, gpu.vendor_index + 1);
    }
  }
}

}  // namespace

Sampler::Sampler(const SamplingSettings& settings, const std::function<void()>& on_news)
    : budget_(settings.cpu_budget),
      sources_(make_sources(settings, on_news)),
      own_pace_("agent", "frames", {settings.tick()}, true),
      paces_{&own_pace_} {
  add(identity_, Metric::build_info, 1, version());
  add(identity_, Metric::host_info, 1, settings.hostname, Folder(settings.root).text("proc/sys/kernel/osrelease"));
  for (const auto& source : sources_) {
    std::ranges::copy(source->paces(), std::back_inserter(paces_));
  }
}

bool Sampler::claim(TimePoint tick) {
  if (!own_cadence_.due(tick)) {
    return false;
  }
  own_cadence_.started(tick, own_pace_.period);
  own_cadence_.finished(own_cpu_.lap());
  own_pace_.cost_seconds = own_cadence_.cost();
  own_pace_.real_interval_seconds = own_cadence_.interval();
  govern();
  return true;
}

void Sampler::read(TimePoint tick, TimePoint deadline) {
  for (const auto& source : sources_) {
    source->begin(tick);
  }
  for (const auto& source : sources_) {
    source->wait(deadline);
  }
}

Frame Sampler::frame(TimePoint tick) {
  // One reading of the clock serves both, so that the step is told by the first frame whose time has it.
  Frame frame{.time = unix_seconds(), .tick = tick};
  const double origin = frame.time - to_seconds(Clock::now().time_since_epoch());
  frame.clock_step = clock_step(std::exchange(clock_origin_, origin), origin);
  for (const auto& source : sources_) {
    source->contribute(frame);
  }
  number_gpus(frame.gpus);
  if (!frame.events.empty()) {
    for (const auto& source : sources_) {
      source->note_events(frame.events);
    }
  }
  return frame;
}

void Sampler::govern() {
  std::vector<Demand> demands;
  demands.reserve(paces_.size());
  for (const SamplingPace* pace : paces_) {
    demands.push_back({pace->cost_seconds, to_seconds(pace->wanted), pace->vital, to_seconds(pace->longest)});
  }
  const std::vector<double> periods = plan_periods(demands, budget_);
  for (size_t i = 0; i < paces_.size(); ++i) {
    paces_[i]->period = from_seconds(periods[i]);
  }
}

void Sampler::describe_self(Frame& frame) {
  Samples& samples = frame.samples;
  samples.insert(samples.end(), identity_.begin(), identity_.end());
  std::optional<double> usage;
  for (const SamplingPace* pace : paces_) {
    if (const double interval = pace->real_interval_seconds; interval > 0) {
      add(samples, Metric::sampling_interval, to_millionths(interval), pace->source, pace->group);
      add(samples, Metric::sampling_cost, to_millionths(pace->cost_seconds), pace->source, pace->group);
      usage = usage.value_or(0) + (pace->cost_seconds / std::max(interval, to_seconds(pace->period)));
    }
  }
  add(samples, Metric::sampling_cpu_ratio, usage ? std::optional(to_millionths(*usage)) : std::nullopt);
  add(samples, Metric::sampling_budget_ratio, budget_);

  double cpu_seconds = process_cpu_seconds();
  bool holding = false;
  for (const auto& source : sources_) {
    holding = source->holds_devices() || holding;
    cpu_seconds += source->child_cpu_seconds();
  }
  // A child that is reaped between the two readings is missed this once, and a counter must not fall.
  highest_cpu_seconds_ = std::max(highest_cpu_seconds_, cpu_seconds);
  add(samples, Metric::agent_cpu_seconds, to_millionths(highest_cpu_seconds_));
  add(samples, Metric::devices_released, released_ && !holding ? 1 : 0);
  add(samples, Metric::snapshot_time, std::round(frame.time * 1000) / 1000);
}

void Sampler::set_released(bool released) {
  released_ = released;
  for (const auto& source : sources_) {
    source->set_released(released);
  }
}

}  // namespace gpusleuth
