#include "agent/sampling/sampler.hpp"

#include <algorithm>
#include <ranges>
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
    gpu.index = gpu.vendor_index;
    if (gpu.identity.vendor == Vendor::nvidia) {
      nvidia_count = std::max(nvidia_count, gpu.vendor_index + 1);
    } else {
      gpu.index = gpu.vendor_index + nvidia_count;
    }
  }
}

}  // namespace

Sampler::Sampler(const SamplingSettings& settings, const std::function<void()>& on_state_change)
    : budget_(settings.cpu_budget),
      sources_(make_sources(settings, on_state_change)),
      own_schedule_("agent", "frames", {settings.tick()}, true),
      schedules_{&own_schedule_} {
  add(identity_, Metric::build_info, 1, version());
  add(identity_, Metric::host_info, 1, settings.hostname, Folder(settings.root).text("proc/sys/kernel/osrelease"));
  for (const auto& source : sources_) {
    std::ranges::copy(source->schedules(), std::back_inserter(schedules_));
  }
}

bool Sampler::start_tick(TimePoint tick) {
  if (!own_timer_.due(tick)) {
    return false;
  }
  own_timer_.started(tick, own_schedule_.period);
  own_timer_.finished(own_cpu_.lap());
  own_schedule_.cost_seconds = own_timer_.cost();
  own_schedule_.real_interval_seconds = own_timer_.interval();
  apply_cpu_budget();
  return true;
}

void Sampler::read(TimePoint tick, TimePoint deadline) {
  for (const auto& source : sources_) {
    source->begin(tick);
  }
  // The host's sources are last in the list. Waiting for them starts more threads if one hangs, and that must not be
  // put off by a GPU that hangs too.
  for (const auto& source : std::views::reverse(sources_)) {
    source->wait(deadline);
  }
}

Frame Sampler::frame(TimePoint tick) {
  // The frame's time and the clock step come from one reading of the clock, so a step is reported by the first frame
  // whose time includes it.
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

void Sampler::apply_cpu_budget() {
  std::vector<Demand> demands;
  demands.reserve(schedules_.size());
  for (const ReadSchedule* schedule : schedules_) {
    demands.push_back(
        {schedule->cost_seconds, to_seconds(schedule->wanted), schedule->is_essential, to_seconds(schedule->longest)});
  }
  const std::vector<double> periods = plan_periods(demands, budget_);
  for (size_t i = 0; i < schedules_.size(); ++i) {
    schedules_[i]->period = from_seconds(periods[i]);
  }
}

void Sampler::describe_self(Frame& frame) {
  Samples& samples = frame.samples;
  samples.insert(samples.end(), identity_.begin(), identity_.end());
  std::optional<double> usage;
  for (const ReadSchedule* schedule : schedules_) {
    if (const double interval = schedule->real_interval_seconds; interval > 0) {
      add(samples, Metric::sampling_interval, to_millionths(interval), schedule->source, schedule->group);
      add(samples, Metric::sampling_cost, to_millionths(schedule->cost_seconds), schedule->source, schedule->group);
      usage = usage.value_or(0) + (schedule->cost_seconds / std::max(interval, to_seconds(schedule->period)));
    }
  }
  if (usage) {
    add(samples, Metric::sampling_cpu_ratio, to_millionths(*usage));
  }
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
