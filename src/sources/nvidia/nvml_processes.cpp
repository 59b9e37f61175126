#include "sources/nvidia/nvml_processes.hpp"

#include <algorithm>
#include <map>

#include "base/clock.hpp"

namespace gpusleuth {
namespace {

// Calls `fetch(entries, &count)` with more room until the list fits. It can grow between two calls.
template <class Entry, class Fetch>
nvml::Return fetch_list(std::vector<Entry>& entries, Fetch fetch) {
  constexpr unsigned kLongestList = 1U << 16U;
  nvml::Return code = nvml::kInsufficientSize;
  unsigned count = 0;
  for (unsigned room = 32; code == nvml::kInsufficientSize && room <= kLongestList; room = 2 * std::max(room, count)) {
    entries.assign(room, {});
    count = room;
    code = fetch(entries.data(), &count);
  }
  if (code != nvml::kSuccess) {
    count = 0;
  }
  entries.resize(std::min<size_t>(count, entries.size()));
  return code;
}

// Adds the processes on one handle. One that both computes and draws is in two lists, with the same memory.
bool add_processes(NvmlQuery& query, nvml::Device handle, std::optional<unsigned> instance,
                   std::vector<GpuProcess>& processes) {
  const nvml::Api& api = query.api;
  std::map<unsigned, nvml::Wide> memory_by_pid;
  bool answered = false;
  for (const auto& call :
       {api.compute_processes.or_older(api.compute_processes_v2),
        api.graphics_processes.or_older(api.graphics_processes_v2), api.mps_processes.or_older(api.mps_processes_v2)}) {
    std::vector<nvml::ProcessInfo> list;
    const auto fetch = [&](nvml::ProcessInfo* entries, unsigned* count) { return call(handle, count, entries); };
    answered = query.succeeded(fetch_list(list, fetch)) || answered;
    for (const nvml::ProcessInfo& entry : list) {
      memory_by_pid.emplace(entry.pid, entry.memory);
    }
  }
  for (const auto& [pid, memory] : memory_by_pid) {
    const GpuProcess found{pid, instance};
    const auto same = [&](const GpuProcess& other) { return other.pid == found.pid && other.instance == instance; };
    auto process = std::ranges::find_if(processes, same);
    if (process == processes.end()) {
      process = processes.insert(process, found);
    }
    if (memory != nvml::kNotAvailable) {
      process->memory_bytes = process->memory_bytes.value_or(0) + static_cast<double>(memory);
    }
  }
  return answered;
}

void add_utilization(NvmlQuery& query, std::vector<GpuProcess>& processes) {
  // The driver samples about once a second, so a shorter look back could miss a busy process.
  constexpr double kLookBackSeconds = 2;
  const auto since = static_cast<nvml::Wide>((unix_seconds() - kLookBackSeconds) * 1e6);
  std::vector<nvml::ProcessUtilization> samples;
  const nvml::Return code = fetch_list(samples, [&](nvml::ProcessUtilization* entries, unsigned* count) {
    return query.api.process_utilization(query.device, entries, count, since);
  });
  // Idle processes are not listed, and with none listed the call says "not found".
  if (code != nvml::kNotFound && !query.succeeded(code)) {
    return;
  }
  std::ranges::sort(samples, std::greater(), &nvml::ProcessUtilization::timestamp);
  for (GpuProcess& process : processes) {
    const auto found = std::ranges::find(samples, process.pid, &nvml::ProcessUtilization::pid);
    nvml::ProcessUtilization newest{};
    if (found != samples.end()) {
      newest = *found;
    }
    if (std::max({newest.sm, newest.memory, newest.encoder, newest.decoder}) <= 100) {
      process.utilization = {newest.sm / 100.0, newest.memory / 100.0, newest.encoder / 100.0, newest.decoder / 100.0};
    }
  }
}

}  // namespace

std::optional<std::vector<GpuProcess>> read_processes(NvmlQuery& query, std::span<const MigInstance> instances) {
  std::vector<GpuProcess> processes;
  bool answered = instances.empty() && add_processes(query, query.device, std::nullopt, processes);
  // Under MIG the parent's list needs privilege.
  for (const MigInstance& mig : instances) {
    for (nvml::Device handle : mig.handles) {
      answered = add_processes(query, handle, mig.instance.id, processes) || answered;
    }
  }
  if (!answered) {
    return std::nullopt;
  }
  return processes;
}

std::optional<std::vector<GpuProcess>> read_process_load(NvmlQuery& query) {
  auto processes = read_processes(query, {});
  if (processes && !processes->empty()) {
    add_utilization(query, *processes);
  }
  return processes;
}

}  // namespace gpusleuth
