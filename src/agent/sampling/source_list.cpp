#include "agent/sampling/source_list.hpp"

#include "sources/amd/amd_backend.hpp"
#include "sources/amd/amd_topology.hpp"
#include "sources/gpu/gpu_source.hpp"
#include "sources/gpu/protocol.hpp"
#include "sources/host/host_readers.hpp"
#include "sources/host/kernel_log_reader.hpp"
#include "sources/host/roce.hpp"
#include "sources/node/node_facts.hpp"
#include "sources/nvidia/dcgmi_source.hpp"
#include "sources/nvidia/nvidia_backend.hpp"
#include "sources/polled_source.hpp"
#include "store/state_folder.hpp"

namespace gpusleuth {
namespace {

// A row of kHostSources.
struct HostSource {
  std::string_view name;  // the label `source` of gpusleuth_source_up
  Status (*read)(const Folder&, Samples&);
  PeriodRange periods;  // the shortest and the longest time between reads
};

// The analyser judges windows of 5 s, and each of them needs a reading.
constexpr PeriodRange kInEveryWindow{.longest = 3s};
// An idle disk gives no points, so charts divide its sum by the number of CPU readings. Both must be read equally
// often.
constexpr PeriodRange kEverySecond{.longest = 1s};

// To add a source for the host, write a reader in sources/host and add a row here. The row gives it a timeout, a share
// of the CPU budget and a gpusleuth_source_up series.
constexpr auto kHostSources = std::to_array<HostSource>({
    {"cpu", read_cpu, kEverySecond},
    {"memory", read_memory, kInEveryWindow},
    {"pressure", read_pressure, kInEveryWindow},
    {"disk", read_disk_traffic, kEverySecond},
    {"block_devices", read_block_devices, {30s}},
    {"network", read_network_traffic, kInEveryWindow},
    {"network_links", read_network_links, {30s}},
    {"nfs", read_nfs, kEverySecond},
    {"rdma", read_rdma, kInEveryWindow},
    // A NIC answers through its firmware, while the kernel holds the lock on all network settings.
    {"roce", read_roce_pauses, {5s}},
});

GpuPlan make_gpu_plan(Vendor vendor, std::vector<GroupPlan> groups, const SamplingSettings& settings) {
  // /proc/self/exe still leads to the running binary after a package upgrade has replaced the file.
  return {.vendor = vendor,
          .helper = {"/proc/self/exe",
                     {"gpusleuth", std::string(kHelperCommand), "--vendor", std::string(name_of(vendor)), "--root",
                      settings.root}},
          .groups = std::move(groups),
          .tick = settings.tick(),
          .hang_timeout = settings.effective_hang_timeout(),
          .thorough = settings.once};
}

std::unique_ptr<Source> make_host_sources(const SamplingSettings& settings) {
  const Folder root(settings.root);
  auto sources = std::make_unique<PolledSources>(std::max<Duration>(settings.effective_hang_timeout(), 1s));
  const auto add_source = [&](std::string_view name, PeriodRange periods, PollFunction poll) {
    sources->add(std::string(name), periods.at_least(settings.tick()), std::move(poll));
  };
  add_source("kernel_log", kEverySecond,
             [log = std::make_shared<KernelLogReader>(root)](Poll& poll) { return log->read(poll); });
  if (!settings.with_host) {
    return sources;
  }
  for (const HostSource& source : kHostSources) {
    add_source(source.name, source.periods.at_least(settings.for_job ? 1s : 0s),
               [root, read = source.read](Poll& poll) { return read(root, poll.samples); });
  }
  if (settings.for_job) {
    return sources;
  }
  add_source("cgroup", {},
             [root, paths = settings.cgroups](Poll& poll) { return read_cgroups(root, paths, poll.samples); });
  add_source("node", {settings.tick() * 10}, [root, state = StateFolder(settings.data_dir, root)](Poll& poll) {
    auto facts = std::make_shared<Facts>(read_node_facts(root));
    facts->acknowledged = state.acknowledgements();
    poll.node = std::move(facts);
    return Status();
  });
  return sources;
}

}  // namespace

std::vector<std::unique_ptr<Source>> make_sources(const SamplingSettings& settings,
                                                  const std::function<void()>& on_state_change) {
  const Folder root(settings.root);
  std::vector<std::unique_ptr<Source>> sources;
  GpuPlan nvidia = make_gpu_plan(Vendor::nvidia, nvidia_groups(), settings);
  nvidia.list_devices = [root] { return nvidia_fingerprint(root); };
  sources.push_back(make_gpu_source(std::move(nvidia), on_state_change));

  if (settings.dcgmi_profiling) {
    sources.push_back(make_dcgmi_source(settings.tick()));
  }

  GpuPlan amd = make_gpu_plan(Vendor::amd, amd_groups(), settings);
  amd.list_devices = [root] { return amd_fingerprint(root); };
  amd.needs_listed_device = true;
  sources.push_back(make_gpu_source(std::move(amd), on_state_change));

  sources.push_back(make_host_sources(settings));
  return sources;
}

}  // namespace gpusleuth
