#include "agent/node/change_log.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.hpp"

#include "base/text.hpp"

namespace gpusleuth {
namespace {

std::string title(const Gpu& gpu) {
  std::string name = fmt::format("GPU {}", gpu.index.value_or(0));
  if (gpu.identity.pci) {
    return fmt::format("{} ({}, {})", name, gpu.identity[Attribute::model], gpu.identity.pci->kernel_form());
  }
  return name;
}

void warn_of(const Gpu& gpu) { log::warning("{} is down ({}): {}", title(gpu), name_of(gpu.state), gpu.problem); }

bool troubled(const SourceStatus& source) {
  return source.state == SourceState::down || (source.state == SourceState::up && !source.detail.empty());
}

void warn_of(const SourceStatus& source) { log::warning("source {}: {}", source.name, source.detail); }

void list_sources(const Frame& frame, SourceState state, std::string_view heading) {
  std::vector<std::string_view> names;
  for (const SourceStatus& source : frame.sources) {
    if (source.state == state) {
      names.emplace_back(source.name);
    }
  }
  if (!names.empty()) {
    log::info("{}: {}", heading, join(names, ", "));
  }
}

}  // namespace

bool ChangeLog::observe(const Frame& frame, const DeviceSelector& devices) {
  const bool starting = std::ranges::count(frame.sources, SourceState::starting, &SourceStatus::state) > 0;
  const bool gpus_changed = log_gpus(frame);
  if (first_) {
    if (frame.gpus.empty() && !starting) {
      log::info("No GPU found. The agent still watches the host, and will pick up any GPU that appears.");
    }
    list_sources(frame, SourceState::up, "Reading");
    list_sources(frame, SourceState::starting, "Still starting");
    list_sources(frame, SourceState::absent, "Not on this machine");
  }
  const bool sources_changed = log_sources(frame);
  first_ = false;

  // dcgm-exporter exits if --devices names a missing GPU. We only warn, so that a dead GPU cannot stop the agent.
  if (!starting && !frame.gpus.empty()) {
    if (const Status selected = devices.check(frame.gpus); !selected && selected.error().message != selector_problem_) {
      selector_problem_ = selected.error().message;
      log::warning("{}", selector_problem_);
    }
  }
  return gpus_changed || sources_changed;
}

bool ChangeLog::log_gpus(const Frame& frame) {
  std::map<std::string, GpuState> present;
  for (const Gpu& gpu : frame.gpus) {
    std::string key = gpu.identity[Attribute::pci_bus_id];
    if (!gpu.identity.pci) {
      key = title(gpu);
    }
    present.emplace(key, gpu.state);
    const auto known = gpus_.find(key);
    if (known != gpus_.end() && known->second == gpu.state) {
      continue;
    }
    if (is_down(gpu.state)) {
      warn_of(gpu);
    } else if (gpu.state == GpuState::up && gpu.instances.empty()) {
      log::info("{} is up", title(gpu));
    } else if (gpu.state == GpuState::up) {
      log::info("{} is up, and is split into {} instances", title(gpu), gpu.instances.size());
    }
  }
  return std::exchange(gpus_, present) != present;
}

bool ChangeLog::log_sources(const Frame& frame) {
  bool changed = false;
  for (const SourceStatus& source : frame.sources) {
    auto& [state, detail] = sources_[source.name];
    if (state == source.state && detail == source.detail) {
      continue;
    }
    if (troubled(source)) {
      warn_of(source);
    } else if (source.state == SourceState::up && !first_) {
      log::info("Reading: {}", source.name);
    } else if (source.detail.empty()) {
      log::debug("source {}: no problem", source.name);
    } else {
      log::debug("source {}: {}", source.name, source.detail);
    }
    changed = changed || state != source.state;
    state = source.state;
    detail = source.detail;
  }
  return changed;
}

void warn_of_faults(const Frame& frame) {
  for (const SourceStatus& source : frame.sources) {
    if (troubled(source)) {
      warn_of(source);
    } else if (source.state == SourceState::starting) {
      log::warning("source {}: it did not answer in time", source.name);
    }
  }
  for (const Gpu& gpu : frame.gpus) {
    if (is_down(gpu.state)) {
      warn_of(gpu);
    }
  }
}

}  // namespace gpusleuth
