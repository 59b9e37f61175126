// Hints from one saved output of nvidia-smi, gpustat, top or free. That proves nothing, so each hint says how to
// confirm it.

#include "doctor/rules/usage_hints.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/facts/merge_later.hpp"
#include "model/facts/usage_snapshot.hpp"

namespace gpusleuth::doctor {
namespace {

using Gpus = std::vector<const GpuUsage*>;

constexpr std::string_view kWatchTheJob = "gpusleuth run --pid PID --duration 1m";
constexpr double kIdlePercent = 2;

// These take their memory as they start, and then wait for requests.
constexpr std::string_view kServers =
    "vllm|sglang|tritonserver|triton_python|trtllm|ollama|llama-server|llama_server|text-generation|lmdeploy|"
    "tensorflow_model_server|torchserve|servereplica|uvicorn|gunicorn";

void hint(HostCheck& node, Id id, Subject subject, std::string_view seen, std::vector<Evidence> evidence,
          std::string_view how_to_confirm) {
  node.report(id, Severity::info, std::move(subject), fmt::format("a hint from one snapshot: {}", seen),
              std::move(evidence))
      .advise(Remedy::inspect, how_to_confirm);
}

// Gives one hint for all of `gpus`, with the first as its subject.
void hint_on_gpus(HostCheck& node, Id id, const Gpus& gpus, std::string_view seen, std::string_view how_to_confirm) {
  std::vector<Evidence> evidence;
  for (const GpuUsage* gpu : gpus) {
    evidence.push_back(gpu->busy_percent->from);
  }
  std::string words(seen);
  if (gpus.size() > 1) {
    words += fmt::format("; the same on {}", counted(static_cast<double>(gpus.size() - 1), "other GPU"));
  }
  hint(node, id, gpus.front()->subject(), words, std::move(evidence), how_to_confirm);
}

template <class Condition>
Gpus those_that(const Gpus& gpus, Condition condition) {
  Gpus chosen;
  std::ranges::copy_if(gpus, std::back_inserter(chosen), [&](const GpuUsage* gpu) { return condition(*gpu); });
  return chosen;
}

// A collective that waits for a peer keeps one small kernel running, which counts as fully busy and draws little power.
Gpus find_spinning(const Gpus& gpus) {
  static constexpr double kFullyBusy = 99;
  static constexpr double kLowPower = 0.35;
  static constexpr double kLowPowerOfAll = 0.42;
  static constexpr double kContextMib = 100;
  Gpus full = those_that(gpus, [](const GpuUsage& gpu) {
    return gpu.busy_percent->value >= kFullyBusy && gpu.power_share &&
           gpu.memory_mib.value_or(kContextMib) >= kContextMib;
  });
  // A working GPU's power dips now and then, but hardly that of several at once.
  if (full.size() > 1 &&
      std::ranges::all_of(full, [](const GpuUsage* gpu) { return gpu->power_share < kLowPowerOfAll; })) {
    return full;
  }
  return those_that(full, [](const GpuUsage& gpu) { return gpu.power_share < kLowPower; });
}

// Whether its memory is held by a job, and not by a desktop, an inference server or a bare CUDA context.
bool is_held_by_a_job(const GpuUsage& gpu) {
  constexpr double kLeastMib = 1024;
  constexpr double kLeastShare = 0.05;
  const bool is_served = std::ranges::any_of(
      gpu.programs, [](const std::string& program) { return contains_any(lower_case(program), kServers); });
  const bool is_desktop = gpu.programs.empty() && gpu.memory_mib < 2 * gpu.graphics_mib;
  return gpu.memory_share >= kLeastShare && gpu.memory_mib.value_or(kLeastMib) >= kLeastMib && !is_served &&
         !is_desktop;
}

void hint_at_gpu_load(HostCheck& node, const Gpus& gpus) {
  constexpr double kLittleUsed = 30;
  const Gpus held = those_that(gpus, is_held_by_a_job);
  const Gpus idle = those_that(held, [](const GpuUsage& gpu) { return gpu.busy_percent->value <= kIdlePercent; });
  if (const Gpus spinning = find_spinning(gpus); !spinning.empty()) {
    std::string action = fmt::format(
        "If the job's log has stopped too, run py-spy dump --pid PID on each rank to find the one that is not in the "
        "collective. {} confirms a hang.",
        kWatchTheJob);
    if (idle.size() == 1) {
      action +=
          fmt::format(" Start with the rank on {}, which holds memory and is idle.", idle[0]->subject().to_text());
    }
    hint_on_gpus(node, Id::cause_hang, spinning,
                 "it looks fully busy and draws little power, as when a collective waits for a peer", action);
    // That is no alarm, but neither is it healthy.
    node.not_checked(Gap::inconclusive(Layer::app, "one snapshot cannot tell a hang from a short wait"));
  } else if (!idle.empty() && std::ranges::count(node.findings, Id::gpu_idle_ranks, &Finding::id) == 0) {
    hint_on_gpus(node, Id::cause_idle, idle, "its memory is in use, but it runs nothing",
                 fmt::format("A job between two steps, and a server between requests, look the same. To see whether it "
                             "stays idle, and what it waits for, run {}",
                             kWatchTheJob));
  } else if (!held.empty() &&
             std::ranges::all_of(held, [](const GpuUsage* gpu) { return gpu->busy_percent->value <= kLittleUsed; })) {
    hint_on_gpus(node, Id::cause_starved, held,
                 "its memory is in use but it is mostly idle, as when it waits for the host",
                 fmt::format("To see whether that lasts, and what it waits for, run {}", kWatchTheJob));
  }
}

// This and the next return whether they gave a hint.
bool hint_at_memory(HostCheck& node, const HostUsage& host) {
  constexpr double kNoneLeft = 0.03;
  constexpr double kLittleLeft = 0.1;
  constexpr double kMuchSwap = 0.05;
  if (!host.memory_available) {
    return false;
  }
  // Swap that is in use while memory is free was filled long ago.
  const double available = host.memory_available->value;
  const bool swaps = value_of(host.swap_used) >= kMuchSwap;
  const double too_little = swaps ? kLittleLeft : kNoneLeft;
  if (available >= too_little) {
    return false;
  }
  std::vector<Evidence> evidence{host.memory_available->from};
  std::string seen = fmt::format("only {:.1f}% of the host's memory is available", 100 * available);
  if (swaps) {
    seen += ", and swap is in use";
    evidence.push_back(host.swap_used->from);
  }
  hint(node, Id::cause_memory_pressure, {}, seen, std::move(evidence),
       fmt::format("Run vmstat 1. If its columns si and so stay above 0, the host is swapping. To see what it costs "
                   "the job, run {}",
                   kWatchTheJob));
  return true;
}

bool hint_at_storage(HostCheck& node, const HostUsage& host) {
  constexpr double kMuchWaiting = 10;
  constexpr ptrdiff_t kManyBlocked = 4;
  const std::string action =
      fmt::format("iostat -x 1 shows which disk it is. To see whether the GPUs wait for it, run {}", kWatchTheJob);
  const auto blocked = std::ranges::count(host.processes, 'D', &ProcessUsage::state);
  if (value_of(host.io_wait) >= kMuchWaiting) {
    hint(node, Id::cause_storage_bound, {},
         fmt::format("the CPUs wait for storage for {:.0f}% of their time", host.io_wait->value), {host.io_wait->from},
         action);
    return true;
  }
  if (blocked >= kManyBlocked) {
    hint(node, Id::cause_storage_bound, {},
         fmt::format("{} processes are blocked, probably waiting for a disk or a file server", blocked),
         {std::ranges::find(host.processes, 'D', &ProcessUsage::state)->from}, action);
  }
  return blocked >= kManyBlocked;
}

// One process at 100% means nothing: a healthy job's main thread spins while it waits for its GPU.
void hint_at_cpus(HostCheck& node, const HostUsage& host) {
  constexpr double kFull = 90;
  const std::string action = fmt::format("To see whether the GPUs wait for the CPUs, run {}", kWatchTheJob);
  std::vector<ProcessUsage> workers;
  std::ranges::copy_if(host.processes, std::back_inserter(workers),
                       [](const ProcessUsage& process) { return process.command.starts_with("pt_data_w"); });
  if (value_of(host.cpu_busy) >= kFull) {
    hint(node, Id::cause_cpu_bound, {}, fmt::format("the host's CPUs are {:.0f}% busy", host.cpu_busy->value),
         {host.cpu_busy->from}, action);
  } else if (!workers.empty() && std::ranges::min(workers, {}, &ProcessUsage::cpu_percent).cpu_percent >= kFull) {
    hint(node, Id::cause_cpu_bound, {}, "every DataLoader worker that is shown uses a whole CPU",
         {workers.front().from}, action);
  }
}

// The GPUs of the latest table that have a utilisation, and no fault that would explain it.
Gpus gpus_to_judge(const HostCheck& node) {
  Gpus gpus;
  for (const auto& snapshot : node.facts.usage_snapshots) {
    if (!snapshot->gpus.empty()) {
      gpus.clear();
    }
    for (const auto& entry : snapshot->gpus) {
      gpus.push_back(&entry.second);
    }
  }
  return those_that(gpus, [&](const GpuUsage& gpu) {
    return gpu.busy_percent && std::ranges::none_of(node.findings, [&](const Finding& finding) {
             return finding.severity > Severity::info && finding.subject.is_same_as(gpu.subject());
           });
  });
}

// top and free may each show a part.
HostUsage join_host_usage(const Facts& facts) {
  HostUsage joined;
  for (const auto& snapshot : facts.usage_snapshots) {
    HostUsage later = snapshot->host.value_or(HostUsage());
    merge_later(joined.cpu_busy, later.cpu_busy);
    merge_later(joined.io_wait, later.io_wait);
    merge_later(joined.memory_available, later.memory_available);
    merge_later(joined.swap_used, later.swap_used);
    if (!later.processes.empty()) {
      joined.processes = std::move(later.processes);
    }
  }
  return joined;
}

}  // namespace

void give_usage_hints(HostCheck& node) {
  constexpr double kWellFed = 80;
  // A table in a job's log was printed before the job started, or after it ended.
  if (node.is_live() || node.facts.usage_snapshots.empty() || !node.facts.jobs.logs.empty()) {
    return;
  }
  const Gpus gpus = gpus_to_judge(node);
  const Gpus held = those_that(gpus, is_held_by_a_job);
  const bool are_fed = !held.empty() && std::ranges::all_of(held, [](const GpuUsage* gpu) {
    return gpu->busy_percent->value >= kWellFed;
  });
  // A host that swaps waits for its disk too, so the first hint that fits is the only one.
  const HostUsage host = join_host_usage(node.facts);
  if (!hint_at_memory(node, host) && !are_fed && !hint_at_storage(node, host)) {
    hint_at_cpus(node, host);
  }
  hint_at_gpu_load(node, gpus);
}

}  // namespace gpusleuth::doctor
