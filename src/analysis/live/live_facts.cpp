#include "analysis/live/live_facts.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "model/billing/tenant_usage.hpp"
#include "model/readings/gpu_readings.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kAgreeingSnapshots = 3;
// Longer than most checkpoints, in which one rank works and the others wait.
constexpr Duration kIdleSpan = 5min;

Evidence cite(const Gpu& gpu, Field field, double value) {
  const FieldInfo& about = info(field);
  std::string text = fmt::format("{} = {}", about.name, format_with_unit(value, about.unit));
  for (size_t bit = 0; field == Field::clock_events && bit < kClockEventNames.size(); ++bit) {
    if ((static_cast<uint64_t>(value) >> bit & 1U) != 0) {
      text += fmt::format(" {}", kClockEventNames.at(bit));
    }
  }
  return {evidence_source_of(gpu), 0, std::move(text)};
}

void add_driver_state(const SourceStatus& source, Facts& facts) {
  using Kind = DriverProblem::Kind;
  const std::string origin = source.name == "amd" ? "amdgpu" : "NVML";
  const Evidence from{origin, 0, source.detail};
  if (source.state == SourceState::up && !source.detail.empty()) {
    facts.gaps.push_back({Layer::gpu, source.detail});
  }
  if (source.state != SourceState::down) {
    return;
  }
  switch (source.code) {
    case source_errors::kNoAccess:
      facts.gaps.push_back({Layer::gpu, source.detail});
      break;
    case source_errors::kVersionMismatch:
      facts.add(DriverProblem{Kind::mismatch, from});
      break;
    case source_errors::kNotLoaded:
      facts.add(DriverProblem{Kind::not_loaded, from});
      break;
    case source_errors::kNoAnswer:
      facts.add(DriverProblem{Kind::no_answer, from});
      break;
    default:
      facts.add(DriverProblem{Kind::other, from});
  }
}

// Whether a line of the kernel log reports the same event as NVML did. NVML's only event besides an Xid says that the
// GPU has become unavailable, and leaves out the Xid that made it so.
bool is_same_event(const RepeatedEvent& logged, const RepeatedEvent& from_nvml) {
  constexpr std::array kXidsOfAnUnavailableGpu{79U, 119U, 120U};
  if (logged.kind != EventKind::xid || logged.pci != from_nvml.pci) {
    return false;
  }
  if (from_nvml.kind == EventKind::xid) {
    return logged.code == from_nvml.code;
  }
  return std::ranges::count(kXidsOfAnUnavailableGpu, logged.code) > 0;
}

// AMD's GPUs in one xGMI hive are all linked to each other.
void link_hives(const Frame& frame, Facts& facts) {
  for (size_t at = 0; at < frame.gpus.size(); ++at) {
    const std::string& hive = frame.gpus[at].identity[Attribute::xgmi_hive];
    for (const Gpu& other : frame.gpus) {
      if (!hive.empty() && other.identity[Attribute::xgmi_hive] == hive && other.index && &other != &frame.gpus[at]) {
        facts.gpus[at].linked_to.insert(*other.index);
      }
    }
  }
}

}  // namespace

void LiveFacts::add_events(const Frame& frame) {
  if (frame.clock_step != 0) {
    from_log_.shift(frame.clock_step);
    from_nvml_.shift(frame.clock_step);
  }
  for (const Event& event : frame.events) {
    // An event that was dated just before the clock was set must move with the clock.
    const double age = frame.time - event.time;
    double time = event.time;
    if (std::abs(age - frame.clock_step) < std::abs(age)) {
      time += frame.clock_step;
    }
    const Moment moment{time, event.uptime, false, ++events_seen_};
    if (since_ && event.time < *since_) {
      continue;
    }
    if (event.origin == EventOrigin::kernel_log) {
      from_log_.observe(event, moment, "/dev/kmsg", event.text);
    } else {
      Event xid = event;
      if (event.pci) {
        xid.pci = event.pci->slot();
      }
      std::string text = "event: GPU " + event.detail;
      if (event.kind == EventKind::xid) {
        text = fmt::format("Xid {}", event.code);
      }
      from_nvml_.observe(xid, moment, "NVML", text);
    }
  }
}

// Returns the least alarming value that the field has had in the last few snapshots.
std::optional<double> LiveFacts::steady(const Gpu& gpu, Field field) const {
  constexpr std::array kWorseIfHigh{Field::gpu_util, Field::gpu_temp, Field::memory_temp};
  constexpr std::array kWorseIfLow{Field::sm_clock, Field::pcie_gen, Field::pcie_width, Field::power};
  auto value = gpu.readings.get(field);
  for (size_t back = 1; value && back < std::min(snapshots_.size(), kAgreeingSnapshots); ++back) {
    const auto& earlier = snapshots_[snapshots_.size() - 1 - back].readings;
    const auto found = earlier.find(gpu.identity.pci);
    double before = *value;
    if (found != earlier.end()) {
      before = found->second.get(field).value_or(before);
    }
    if (field == Field::clock_events) {
      value = clock_event_mask(gpu.readings) & static_cast<unsigned>(std::fmod(*value, 512)) &
              static_cast<unsigned>(std::fmod(before, 512));
    } else if (std::ranges::count(kWorseIfHigh, field) > 0) {
      value = std::min(*value, before);
    } else if (std::ranges::count(kWorseIfLow, field) > 0) {
      value = std::max(*value, before);
    }
  }
  return value;
}

GpuFacts LiveFacts::describe(const Gpu& gpu) const {
  const GpuIdentity& identity = gpu.identity;
  const std::string source = evidence_source_of(gpu);
  GpuFacts facts{identity.vendor,
                 gpu.index,
                 identity.pci,
                 identity[Attribute::uuid],
                 identity[Attribute::model],
                 identity[Attribute::serial],
                 identity[Attribute::vbios_version]};
  if (gpu.state != GpuState::unknown) {
    facts.listed = {source, 0, fmt::format("GPU {}: {}", gpu.index.value_or(0), facts.model)};
  }
  if (is_down(gpu.state)) {
    facts.trouble = {gpu.state, {source, 0, gpu.problem}};
  }
  for (const FieldInfo& about : kFields) {
    if (!is_judged(about.field)) {
      continue;
    }
    if (const auto value = steady(gpu, about.field)) {
      add_reading_to_facts(facts, about.field, *value, cite(gpu, about.field, *value));
    }
  }
  for (const Sample& sample : gpu.samples) {
    add_sample_to_facts(
        facts, sample.metric, sample.labels, sample.value,
        {source, 0, fmt::format("{}{{{}}} = {}", info(sample.metric).name, join(sample.labels, ","), sample.value)});
  }
  if (!gpu.instances.empty()) {
    facts.set(GpuDetail::instances, static_cast<double>(gpu.instances.size()), {source});
  }
  if (gpu.processes) {
    auto& users = facts.users.emplace();

    for (const GpuProcess& process : *gpu.processes) {
      if (is_a_job(process)) {
        users.push_back({process.pid});
      }
    }
  }
  std::optional<double> peak;
  for (const Snapshot& snapshot : snapshots_) {
    const auto found = snapshot.readings.find(identity.pci);
    if (found != snapshot.readings.end()) {
      peak = std::max(peak, found->second.get(Field::gpu_util));
    }
  }
  facts.set(GpuDetail::peak_util, peak, {source});

  // AMD has no bit for the thermal slowdown, only the time spent in it.
  const Snapshot& before = snapshots_[snapshots_.size() - std::min(snapshots_.size(), kAgreeingSnapshots)];
  const auto found = before.readings.find(identity.pci);
  const auto slowed = gpu.readings.get(Field::thermal_violation);
  if (identity.vendor == Vendor::amd && slowed && found != before.readings.end() &&
      before.tick < snapshots_.back().tick) {
    const double share = (*slowed - found->second.get(Field::thermal_violation).value_or(*slowed)) / 1e9 /
                         to_seconds(snapshots_.back().tick - before.tick);
    facts.set(GpuDetail::thermal_share, std::clamp(share, 0.0, 1.0),
              {source, 0, fmt::format("slowed by heat for {:.0f}% of the time", share * 100)});
  }
  return facts;
}

Facts LiveFacts::update(const Frame& frame) {
  // Of older snapshots only the peak of the utilisation is needed, so they are folded together.
  if (snapshots_.size() > kAgreeingSnapshots && snapshots_[snapshots_.size() - kAgreeingSnapshots].tick -
                                                        snapshots_[snapshots_.size() - kAgreeingSnapshots - 1].tick <
                                                    kIdleSpan / 5) {
    const auto newer = snapshots_.end() - kAgreeingSnapshots;
    for (auto& [pci, readings] : (newer - 1)->readings) {
      readings.set(Field::gpu_util, std::max(readings.get(Field::gpu_util), newer->readings[pci].get(Field::gpu_util)));
    }
    snapshots_.erase(newer);
  }
  while (snapshots_.size() > kAgreeingSnapshots && frame.tick - snapshots_.front().tick > kIdleSpan) {
    snapshots_.pop_front();
  }
  Snapshot& newest = snapshots_.emplace_back(Snapshot{frame.tick});
  for (const Gpu& gpu : frame.gpus) {
    newest.readings[gpu.identity.pci] = gpu.readings;
  }

  Facts facts{.live_at = frame.time};
  for (const Gpu& gpu : frame.gpus) {
    facts.gpus.push_back(describe(gpu));
    if (const std::string& version = gpu.identity[Attribute::driver_version]; !version.empty()) {
      facts.driver_version = {version, {evidence_source_of(gpu), 0, "driver " + version}};
    }
    if (const auto number = gpu.readings.get(Field::cuda_driver_version)) {
      const std::string version =
          fmt::format("{:.0f}.{:.0f}", std::floor(*number / 1000), std::floor(std::fmod(*number, 1000) / 10));
      facts.driver_cuda = {version, {evidence_source_of(gpu), 0, "the driver runs CUDA up to " + version}};
    }
  }
  link_hives(frame, facts);
  for (const SourceStatus& source : frame.sources) {
    if (source.name == name_of(Vendor::nvidia) || source.name == name_of(Vendor::amd)) {
      add_driver_state(source, facts);
    } else if (source.name == "kernel_log" && source.state == SourceState::up) {
      facts.kernel_log = {"/dev/kmsg"};
    }
  }
  facts.events = from_log_.events();
  // The log's line says more, so NVML's report counts only where the log has none.
  for (const RepeatedEvent& event : from_nvml_.events()) {
    if (std::ranges::none_of(facts.events, [&](const RepeatedEvent& logged) { return is_same_event(logged, event); })) {
      facts.events.push_back(event);
    }
  }
  for (RepeatedEvent& event : facts.events) {
    std::ranges::for_each(event.evidence, [](Evidence& line) { line.line = 0; });
  }
  return facts;
}

}  // namespace gpusleuth
