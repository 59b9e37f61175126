#include "sources/demo/demo_node.hpp"

#include <fmt/core.h>

#include "model/facts/facts.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {
namespace {

// When each thing happens, in seconds from the start.
constexpr double kNotebookRests = -1250;
constexpr double kDiskSlows = -620;
constexpr double kLinkNarrows = -200;  // GPU 5
constexpr double kFanFails = -110;     // GPU 2
constexpr double kLinkErrs = 25;       // GPU 1
constexpr double kPortSlows = 45;      // mlx5_3
constexpr double kFallsOff = 75;       // GPU 7

constexpr double kMemoryMib = 81559;
constexpr double kTopClock = 1980;
constexpr double kSlowdownTemp = 87;
constexpr unsigned kLinks = 18;
constexpr unsigned kFirstPid = 41200;

struct Job {
  std::string_view name;
  std::string_view program;
  std::string_view user;
  double start;
};

constexpr std::array kJobs{Job{"llm-pretrain", "python", "user1", -1e9},
                           Job{"vision-finetune", "python", "user2", -1500},
                           Job{"notebook", "ipykernel", "user3", -1e9}, Job{"inference", "vllm", "user4", -1e9}};
constexpr std::array<size_t, 8> kJobOfGpu{0, 0, 0, 0, 1, 1, 2, 3};

// What a job asks of a GPU, each from 0 to 1.
struct Load {
  double busy = 0;
  double tensor = 0;  // of the busy time
  double memory = 0;
};

bool saves_checkpoint(double time) { return std::fmod(time + 3660, 480) < 18; }

Load load_of(size_t job, double time) {
  switch (job) {
    case 0:
      return {saves_checkpoint(time) ? 0.04 : 0.975, 0.66, 0.89};
    case 1:
      if (time < kDiskSlows) {
        return {0.91, 0.48, 0.58};
      }
      return {0.36 + (0.09 * std::sin(time / 5.3) * std::sin(time / 17)) + (0.04 * std::sin(time / 2.1)), 0.48, 0.58};
    case 2:
      if (time < kNotebookRests && std::fmod(time + 3600, 170) < 110) {
        return {0.7, 0.3, 0.37};
      }
      return {0, 0.3, 0.37};
    default:
      return {0.86 + (0.08 * std::sin(time / 97)), 0.42, 0.74};
  }
}

PciAddress address(unsigned bus, unsigned device = 0) {
  return PciAddress::parse(fmt::format("0000:{:02x}:{:02x}.0", bus, device)).value_or(PciAddress());
}

// Each pair of GPUs shares a PCIe switch with a NIC.
unsigned first_bus(unsigned pair) { return 0x18 + (0x30 * pair); }
PciAddress gpu_address(unsigned index) { return address(first_bus(index / 2) + 2 + (index % 2)); }

Facts describe_node(double time) {
  using Role = PciDevice::Role;
  const Evidence from{"simulation"};
  Facts facts{.uptime = 86400 + time};
  for (unsigned pair = 0; pair < 4; ++pair) {
    const unsigned bus = first_bus(pair);
    const auto add = [&](PciAddress pci, Role role, std::optional<PciAddress> parent) {
      facts.pci[pci] = {
          .pci = pci, .role = role, .parent = parent, .numa_node = static_cast<int>(pair / 2), .from = from};
    };
    add(address(bus - 1), Role::bridge, {});
    add(address(bus), Role::bridge, address(bus - 1));
    for (unsigned port = 0; port < 3; ++port) {
      add(address(bus + 1, port), Role::bridge, address(bus));
      add(address(bus + 2 + port), port < 2 ? Role::nvidia_gpu : Role::rdma_nic, address(bus + 1, port));
    }
    const double rate = pair == 3 && time >= kPortSlows ? 100 : 400;
    const Evidence stated{"simulation", 0, fmt::format("mlx5_{} rate: {} Gb/sec", pair, rate)};
    facts.ports.push_back({fmt::format("mlx5_{}", pair),
                           1,
                           "ACTIVE",
                           "LINKUP",
                           rate,
                           "InfiniBand",
                           "MT4129",
                           std::to_string(pair),
                           fmt::format("ib{}", pair),
                           address(bus + 4),
                           true,
                           {},
                           stated,
                           stated});
  }
  return facts;
}

void add_links(unsigned index, double time, Gpu& gpu) {
  using enum Field;
  for (unsigned link = 0; link < kLinks; ++link) {
    add(gpu.samples, Metric::gpu_link_active, 1, std::to_string(link));
  }
  for (unsigned peer = 0; peer < kJobOfGpu.size(); ++peer) {
    if (peer != index) {
      add(gpu.samples, Metric::exp_p2p_status, 0, "OK", std::to_string(peer));
    }
  }
  add(gpu.samples, Metric::gpu_fabric_ready, 1);
  for (const auto& [field, value] : {std::pair(pcie_gen, 5.0),
                                     {pcie_max_gen, 5},
                                     {pcie_max_width, 16},
                                     {pcie_replays, 0},
                                     {pcie_width, index == 5 && time >= kLinkNarrows ? 8 : 16},
                                     {nvlink_dl_crc_errors, 0}}) {
    gpu.readings.set(field, value);
  }
  if (index == 1 && time > kLinkErrs) {
    gpu.readings.set(nvlink_dl_crc_errors, (time - kLinkErrs) * 90);
  }
}

}  // namespace

double DemoNode::noise(double spread) { return std::normal_distribution<double>(0, spread)(random_); }

ProcessName DemoNode::name_process(unsigned pid) {
  const Job& job = kJobs.at(kJobOfGpu.at((pid - kFirstPid) % kGpus));
  return {std::string(job.program), std::string(job.user), std::string(job.name)};
}

Gpu DemoNode::gpu(unsigned index, double time) {
  using enum Field;
  Gpu gpu;
  gpu.index = gpu.vendor_index = index;
  gpu.identity.set_address(gpu_address(index));
  gpu.identity.reports_events = true;
  gpu.identity[Attribute::model] = "Simulated H100 80GB HBM3";
  gpu.identity[Attribute::uuid] = fmt::format("GPU-00000000-0000-0000-0000-{:012}", index);
  const Job& job = kJobs.at(kJobOfGpu.at(index));
  const bool is_held = time >= job.start;
  if (is_held) {
    gpu.tenants.push_back(
        {.workload = std::string(job.name), .user = std::string(job.user), .pids = {kFirstPid + index}});
    Tenant& tenant = gpu.tenants.back();
    tenant.billed_to[traits::kAccount] = kJobOfGpu.at(index) == 0 ? "language" : "vision";
  }
  if (index == 7 && time >= kFallsOff) {
    gpu.state = GpuState::lost;
    gpu.problem = "GPU is lost";
    return gpu;
  }
  gpu.state = GpuState::up;

  Load load;
  double clock = 345;
  double idle_watts = 68;
  if (is_held) {
    load = load_of(kJobOfGpu.at(index), time);
    clock = kTopClock;
    idle_watts = 112;
  }
  const double busy = std::clamp(load.busy * (1 + noise(0.008)), 0.0, 1.0);
  double& temperature = temperatures_.at(index);
  const bool is_slowed = temperature >= kSlowdownTemp;
  if (is_slowed) {
    clock = 1230 + (15 * std::round(noise(3)));
  }
  const double watts =
      idle_watts + (560 * busy * (0.55 + (0.62 * load.tensor)) * clock / kTopClock) + noise(2 + (5 * busy));
  // The temperature creeps towards the level that the power and the cooling allow.
  if (index == 2 && time >= kFanFails) {
    temperature += (90 - temperature) / 55;
  } else {
    temperature += (27 + (index % 3) + (watts * 0.062) - temperature) / 25;
  }
  energies_.at(index) += watts * 1000;
  double traffic = 0;
  if (kJobOfGpu.at(index) < 2) {
    traffic = busy * (19e9 + noise(1e9));
  }
  for (const auto& [field, value] : {std::pair(gpu_util, std::round(100 * busy)),
                                     {graphics_active, busy},
                                     {sm_active, busy * 0.88},
                                     {sm_occupancy, busy * 0.41},
                                     {tensor_active, busy * load.tensor},
                                     {dram_active, busy * 0.38},
                                     {memory_util, std::round(38 * busy)},
                                     {power, watts},
                                     {power_limit, 700},
                                     {energy, 4e9 + energies_.at(index)},
                                     {gpu_temp, std::round(temperature)},
                                     {memory_temp, std::round((temperature * 0.9) + 8)},
                                     {gpu_max_temp, kSlowdownTemp},
                                     {slowdown_temp, 92},
                                     {sm_clock, clock},
                                     {max_sm_clock, kTopClock},
                                     {memory_clock, 2619},
                                     {clock_events, is_slowed ? 1U << 5U : 0},
                                     {pcie_rx_bytes, busy * 1.4e9},
                                     {pcie_tx_bytes, busy * 0.2e9},
                                     {ecc_enabled, 1},
                                     {ecc_sbe_volatile, 0},
                                     {ecc_dbe_volatile, 0},
                                     {ecc_sbe_aggregate, 0},
                                     {ecc_dbe_aggregate, 0},
                                     {remapped_correctable, 0},
                                     {remapped_uncorrectable, 0},
                                     {remap_pending, 0},
                                     {remap_failed, 0}}) {
    gpu.readings.set(field, value);
  }
  const double used = std::round(load.memory * kMemoryMib) * kBytesPerMib;
  set_memory(gpu.readings, kMemoryMib * kBytesPerMib, used, (kMemoryMib * kBytesPerMib) - used, 0);
  set_link_traffic(gpu.readings, traffic, traffic);
  add_links(index, time, gpu);
  gpu.processes.emplace();
  if (is_held) {
    gpu.processes->push_back({kFirstPid + index, {}, used, std::array{busy, busy * 0.38, 0.0, 0.0}});
  }
  return gpu;
}

// Adds one second at this rate to a counter.
void DemoNode::count(Metric metric, double rate, std::vector<std::string> labels, Samples& samples) {
  double& total = counters_[{metric, labels}];
  total += std::max(rate, 0.0);
  samples.push_back({metric, total, std::move(labels)});
}

void DemoNode::add_disk(double time, Samples& samples) {
  const bool is_slow = time >= kDiskSlows;
  const bool saves = saves_checkpoint(time);
  double reads = 300;
  if (time >= kJobs[1].start) {
    reads = is_slow ? 1900 : 4700;
  }
  reads *= 1 + noise(0.06);
  count(Metric::disk_operations, reads, {"nvme1n1", "read"}, samples);
  count(Metric::disk_bytes, reads * 131072, {"nvme1n1", "read"}, samples);
  double written = 4e6;
  if (saves) {
    written = 1.3e9 + noise(6e7);
  }
  count(Metric::disk_bytes, written, {"nvme1n1", "write"}, samples);
  count(Metric::disk_wait_seconds, reads * (is_slow ? 0.034 : 0.0002), {"nvme1n1", "read"}, samples);
  count(Metric::disk_busy_seconds, is_slow || saves ? 0.99 : 0.3, {"nvme1n1"}, samples);
}

void DemoNode::add_host(double time, Samples& samples) {
  constexpr double kCpus = 112;
  double busy = noise(0.012);
  double iowait = 0;
  double io_pressure = 0.01;
  if (time >= kDiskSlows) {
    busy += 0.25;
    iowait = 0.16 + noise(0.015);
    io_pressure = 0.6;
  } else {
    busy += time < kJobs[1].start ? 0.2 : 0.36;
    iowait = 0.004 + noise(0.001);
  }
  add(samples, Metric::host_info, 1, kName, "simulated");
  add(samples, Metric::host_cpus, kCpus);
  add(samples, Metric::host_memory_total, 2e12);
  add(samples, Metric::host_memory_available, 1.31e12);
  count(Metric::host_cpu_seconds, kCpus * busy, {"user"}, samples);
  count(Metric::host_cpu_seconds, kCpus * iowait, {"iowait"}, samples);
  count(Metric::host_cpu_seconds, kCpus * (1 - busy - iowait), {"idle"}, samples);
  count(Metric::host_pressure_seconds, io_pressure, {"io", "some"}, samples);
  add_disk(time, samples);
  count(Metric::network_bytes, 9e7 + noise(1.5e7), {"eth0", "receive"}, samples);
  double sent = 6e8;
  if (!saves_checkpoint(time)) {
    sent = 2e7 + noise(3e6);
  }
  count(Metric::network_bytes, sent, {"eth0", "transmit"}, samples);
}

Frame DemoNode::frame(int64_t second) {
  const auto time = static_cast<double>(second);
  Frame frame{zero_time_ + time, TimePoint(24h + std::chrono::seconds(second))};
  for (unsigned index = 0; index < kGpus; ++index) {
    frame.gpus.push_back(gpu(index, time));
  }
  add_host(time, frame.samples);
  frame.sources = {{"nvidia", SourceState::up}, {"kernel_log", SourceState::up}};
  if (second % 5 == 0) {
    frame.node = std::make_shared<const Facts>(describe_node(time));
  }
  if (time == kFallsOff) {
    const std::string slot = gpu_address(7).kernel_form();
    frame.events.push_back({.pci = gpu_address(7),
                            .code = 79,
                            .time = frame.time,
                            .uptime = 86400 + time,
                            .text = fmt::format("NVRM: Xid (PCI:{}): 79, GPU has fallen off the bus. (simulated)",
                                                slot.substr(0, slot.size() - 2))});
  }
  return frame;
}

}  // namespace gpusleuth
