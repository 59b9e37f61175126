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

struct HostSource {
  std::string_view name;
  Status (*read)(const Folder&, Samples&);
  Periods periods;
};

// Each of the analyser's windows needs a reading.
constexpr Periods kInEveryWindow{.longest = 3s};
// A disk at rest gives no points, so charts take its mean over as many readings as the CPU has.
constexpr Periods kEverySecond{.longest = 1s};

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

}  // namespace

std::vector<std::unique_ptr<Source>> make_sources(const SamplingSettings& settings,
                                                  const std::function<void()>& on_news) {
  const Folder root(settings.root);
  std::vector<std::unique_ptr<Source>> sources;
  sources.push_back(make_gpu_source(make_gpu_plan(Vendor::nvidia, nvidia_groups(), settings), on_news));
  if (settings.dcgmi_profiling) {
    sources.push_back(make_dcgmi_source(settings.tick()));
  }
  GpuPlan amd = make_gpu_plan(Vendor::amd, amd_groups(), settings);
  amd.worth_a_helper = [root] { return !amd_fingerprint(root).empty(); };
  sources.push_back(make_gpu_source(std::move(amd), on_news));

  const auto add_polled = [&](std::string_view name, Periods periods, PollFunction poll) {
    sources.push_back(std::make_unique<PolledSource>(std::string(name), periods.at_least(settings.tick()),
                                                     std::max<Duration>(settings.effective_hang_timeout(), 1s),
                                                     std::move(poll)));
  };
  add_polled("kernel_log", kEverySecond,
             [log = std::make_shared<KernelLogReader>(root)](Poll& poll) { return log->read(poll); });
  if (!settings.with_host) {
    return sources;
  }
  for (const HostSource& source : kHostSources) {
    add_polled(source.name, source.periods.at_least(settings.for_job ? 1s : 0s),
               [root, read = source.read](Poll& poll) { return read(root, poll.samples); });
  }
  if (settings.for_job) {
    return sources;
  }
  add_polled("cgroup", {},
             [root, paths = settings.cgroups](Poll& poll) { return read_cgroups(root, paths, poll.samples); });
  add_polled("node", {settings.tick() * 10}, [root, state = StateFolder(settings.data_dir, root)](Poll& poll) {
    auto facts = std::make_shared<Facts>(read_node_facts(root));
    facts->acknowledged = state.acknowledgements();
    poll.node = std::move(facts);
    return Status();
  });
  return sources;
}

}  // namespace gpusleuth
