#include "model/facts/facts.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/facts/merge_later.hpp"

namespace gpusleuth {
namespace {

void merge_app_facts(AppFacts& known, AppFacts& later) {
  merge_later(known.variables, later.variables);
  merge_later(known.shm_bytes, later.shm_bytes);
  merge_later(known.shm_free_bytes, later.shm_free_bytes);
  merge_later(known.memlock_bytes, later.memlock_bytes);
  merge_later(known.toolkit_cuda, later.toolkit_cuda);
  merge_later(known.torch_version, later.torch_version);
  merge_later(known.torch_cuda, later.torch_cuda);
  merge_later(known.torch_devices, later.torch_devices);
}

}  // namespace

bool is_variable_of_interest(std::string_view name) {
  return is_one_of(name,
                   "CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL "
                   "NVIDIA_VISIBLE_DEVICES CUDA_DEVICE_ORDER CUDA_LAUNCH_BLOCKING HIP_LAUNCH_BLOCKING "
                   "AMD_SERIALIZE_KERNEL TORCH_DISTRIBUTED_DEBUG NCCL_DEBUG NCCL_P2P_DISABLE NCCL_P2P_LEVEL "
                   "NCCL_SHM_DISABLE NCCL_IB_DISABLE NCCL_NET NCCL_NET_GDR_LEVEL NCCL_NVLS_ENABLE NCCL_ALGO NCCL_PROTO "
                   "NCCL_IB_HCA NCCL_IB_GID_INDEX NCCL_SOCKET_IFNAME SLURM_JOB_ID PBS_JOBID LSB_JOBID LOCAL_RANK");
}

void JobFacts::absorb(JobFacts later) {
  merge_later(logs, later.logs);
  merge_later(flight_records, later.flight_records);
  merge_later(ras_reports, later.ras_reports);
  merge_later(stack_reports, later.stack_reports);
  merge_later(profiles, later.profiles);
  merge_later(server_logs, later.server_logs);
}

GpuFacts& Facts::add(GpuFacts gpu) {
  const auto is_it = [&](const GpuFacts& known) { return known.is_same_gpu(gpu); };
  const auto first = std::ranges::find_if(gpus, is_it);
  if (first == gpus.end()) {
    return gpus.emplace_back(std::move(gpu));
  }
  // A GPU known by its index alone, and one known by its address alone, turn out to be the same.
  const auto second = std::find_if(first + 1, gpus.end(), is_it);
  if (second != gpus.end() && !(first->pci && second->pci) && !(first->index && second->index)) {
    first->absorb(std::move(*second));
    gpus.erase(second);
  }
  first->absorb(std::move(gpu));
  return *first;
}

RdmaPort& Facts::add(RdmaPort port) {
  const auto known = std::ranges::find_if(ports, [&](const RdmaPort& p) { return p.name() == port.name(); });
  if (known == ports.end()) {
    return ports.emplace_back(std::move(port));
  }
  // A listing without rates must not undo one that has them.
  if (!port.state.empty() && port.state != known->state) {
    known->state = port.state;
    known->from = port.from;
    known->rate.reset();
  }
  if (port.rate) {
    known->rate_from = port.rate_from;
  }
  merge_later(known->rate, port.rate);
  merge_later(known->physical_state, port.physical_state);
  merge_later(known->link_layer, port.link_layer);
  merge_later(known->type, port.type);
  merge_later(known->card, port.card);
  merge_later(known->netdev, port.netdev);
  merge_later(known->pci, port.pci);
  known->has_carried_traffic = known->has_carried_traffic || port.has_carried_traffic;
  for (ErrorCount& count : port.errors) {
    merge_count(known->errors, std::move(count));
  }
  return *known;
}

void Facts::add(PciDevice device) {
  const auto [entry, is_new] = pci.try_emplace(device.pci, device);
  if (is_new) {
    return;
  }
  PciDevice& known = entry->second;
  // lspci -t gives no class, and so only a guess at the role.
  const bool is_only_guessed = device.parent && !device.status && !known.name.empty();
  if (device.role != PciDevice::Role::other && !is_only_guessed) {
    known.role = device.role;
  }
  merge_later(known.name, device.name);
  merge_later(known.device_id, device.device_id);
  merge_later(known.parent, device.parent);
  merge_later(known.driver, device.driver);
  merge_later(known.numa_node, device.numa_node);
  merge_later(known.capability, device.capability);
  merge_later(known.status, device.status);
  if (device.acs_redirect) {
    known.set_acs(device.redirects_requests, device.redirects_completions, device.acs_redirect->from);
  }
  merge_later(known.unresponsive, device.unresponsive);
  for (ErrorCount& count : device.errors) {
    merge_count(known.errors, std::move(count));
  }
}

void Facts::add(const std::vector<RepeatedEvent>& more) {
  if (more.empty()) {
    return;
  }
  EventTally tally;
  for (const std::vector<RepeatedEvent>* list : {&std::as_const(events), &more}) {
    for (const RepeatedEvent& event : *list) {
      tally.absorb(event);
    }
  }
  events = tally.events();
}

void Facts::add(DriverProblem problem) {
  const auto is_it = [&](const DriverProblem& known) {
    return known.kind == problem.kind && known.vendor == problem.vendor;
  };
  if (std::ranges::none_of(driver_problems, is_it)) {
    driver_problems.push_back(std::move(problem));
  }
}

void Facts::absorb(Facts later) {
  merge_later(host, later.host);
  merge_later(live_at, later.live_at);
  merge_later(uptime, later.uptime);
  merge_later(kernel, later.kernel);
  virtual_machine = virtual_machine || later.virtual_machine;
  confined = confined || later.confined;
  merge_later(expected_gpus, later.expected_gpus);
  const auto add_each = [&](auto& list) {
    for (auto& item : list) {
      add(std::move(item));
    }
  };
  add_each(later.gpus);
  add_each(later.driver_problems);
  add_each(later.ports);
  for (auto& [address, device] : later.pci) {
    add(std::move(device));
  }
  add(later.events);
  merge_later(attached_gpus, later.attached_gpus);
  merge_later(driver_version, later.driver_version);
  merge_later(driver_cuda, later.driver_cuda);
  merge_later(open_kernel_module, later.open_kernel_module);
  merge_later(kernel_log, later.kernel_log);
  merge_later(diag_results, later.diag_results);
  merge_later(diag_ran, later.diag_ran);
  merge_later(unnamed_pci, later.unnamed_pci);
  merge_later(numa_nodes, later.numa_nodes);
  merge_later(topology, later.topology);
  merge_later(peer_access, later.peer_access);
  merge_later(fabric_manager_runs, later.fabric_manager_runs);
  merge_later(modules, later.modules);
  merge_later(copy_tests, later.copy_tests);
  merge_later(copy_faults, later.copy_faults);
  merge_later(baseline, later.baseline);
  was_tested = was_tested || later.was_tested;
  contended = contended || later.contended;
  merge_later(collective_tests, later.collective_tests);
  merge_later(rdma_tests, later.rdma_tests);
  merge_later(nccl_logs, later.nccl_logs);
  merge_app_facts(app, later.app);
  jobs.absorb(std::move(later.jobs));
  merge_later(setup_messages, later.setup_messages);
  merge_later(usage_snapshots, later.usage_snapshots);
  merge_later(acknowledged, later.acknowledged);
  merge_later(gaps, later.gaps);
}

const GpuFacts* Facts::gpu_at(const std::optional<PciAddress>& address) const {
  const auto found = std::ranges::find_if(
      gpus, [&](const GpuFacts& gpu) { return address && gpu.pci && gpu.pci->slot() == address->slot(); });
  if (found == gpus.end()) {
    return nullptr;
  }
  return &*found;
}

size_t Facts::listed_gpus() const {
  // A Ryzen's own GPU has a few GiB set aside at most, and beside a card it only drives a screen.
  const auto is_integrated = [](const GpuFacts& gpu) {
    constexpr double kLargestShare = 4096;
    return gpu.vendor == Vendor::amd && gpu.get(Field::fb_total).value_or(kLargestShare + 1) <= kLargestShare;
  };
  const auto cards =
      std::ranges::count_if(gpus, [&](const GpuFacts& gpu) { return gpu.listed && !is_integrated(gpu); });
  if (cards > 0) {
    return static_cast<size_t>(cards);
  }
  return static_cast<size_t>(std::ranges::count_if(gpus, [](const GpuFacts& gpu) { return gpu.listed.has_value(); }));
}

bool Facts::is_overfull() const {
  constexpr size_t kMostDevices = 1024;
  constexpr size_t kMostResults = 8192;
  return std::max({gpus.size(), ports.size(), numa_nodes.size()}) > kMostDevices ||
         std::max({pci.size(), unnamed_pci.size(), diag_results.size(), copy_tests.size(), copy_faults.size(),
                   collective_tests.size(), rdma_tests.size(), nccl_logs.size()}) > kMostResults;
}

}  // namespace gpusleuth
