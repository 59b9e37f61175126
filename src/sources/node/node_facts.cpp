#include "sources/node/node_facts.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/clock.hpp"
#include "formats/system/key_values.hpp"
#include "sources/host/host_readers.hpp"

namespace gpusleuth {
namespace {

using Role = PciDevice::Role;

void read_kernel(const Folder& root, Facts& facts) {
  facts.kernel = root.text("proc/sys/kernel/osrelease");
  facts.uptime = leading_number(root.text("proc/uptime"));
  const std::string maker = root.text("sys/class/dmi/id/sys_vendor");
  // Arm has no hypervisor flag.
  const std::string product = root.text("sys/class/dmi/id/product_name");
  const bool is_cloud_guest = contains_any(product, "Google Compute Engine|Virtual Machine") ||
                              (maker == "Amazon EC2" && !contains(product, ".metal"));
  constexpr size_t kFirstProcessor = 8192;
  // /proc/cpuinfo takes long on a large machine, so only its start is read.
  facts.virtual_machine = contains_any(maker, "QEMU|VMware|Xen|OpenStack") || is_cloud_guest ||
                          contains(root.start_of("proc/cpuinfo", kFirstProcessor), " hypervisor");

  const std::string modules = root.text("proc/modules");
  if (!modules.empty()) {
    auto& loaded = facts.modules.emplace();
    for (const std::string_view line : split_lines(modules)) {
      const std::string_view name = cut(line, " ").first;
      if (contains_any(name, "nv|amdgpu|mlx|ib_|efa|gdrdrv") && !name.starts_with("nvme")) {
        loaded.value.emplace(name);
      }
    }
    loaded.from = {root.path("proc/modules"), 0, join(loaded.value, " ")};
  }
  if (const std::string driver = root.text("proc/driver/nvidia/version"); !driver.empty()) {
    facts.open_kernel_module = contains(driver, "Open Kernel");
  }
}

void read_numa(const Folder& root, Facts& facts) {
  const Folder nodes = root / "sys/devices/system/node";
  for (const std::string& name : nodes.list()) {
    if (!name.starts_with("node")) {
      continue;
    }
    if (const auto number = parse_number<unsigned>(name.substr(4))) {
      NumaNode& node = facts.numa_nodes[*number];
      node.has_cpus = !(nodes / name).text("cpulist").empty();
      if (const auto kibibytes = leading_number(cut((nodes / name).text("meminfo"), "MemTotal:").second)) {
        node.memory_mib = {std::round(*kibibytes / 1024),
                           {(nodes / name).path("meminfo"), 0, fmt::format("MemTotal: {} kB", *kibibytes)}};
      }
    }
  }
}

// Packet loss and congestion are the network's, and say nothing of this port's link.
std::optional<ErrorCount::Kind> kind_of_port_counter(std::string_view name) {
  if (is_one_of(name, "symbol_error port_rcv_errors")) {
    return ErrorCount::Kind::port_corrected;
  }
  if (!is_one_of(name, "link_downed link_error_recovery local_link_integrity_errors")) {
    return std::nullopt;
  }
  return ErrorCount::Kind::port_flap;
}

// `labels` are those of Metric::rdma_port_info: device, port, link layer, state, physical state and interface.
RdmaPort describe_port(const Folder& device, const Folder& folder, const std::vector<std::string>& labels) {
  RdmaPort port{.device = labels[0],
                .port = parse_number<unsigned>(labels[1]).value_or(1),
                .state = labels[3],
                .physical_state = upper_case(labels[4]),
                .link_layer = labels[2],
                .netdev = labels[5]};
  if (port.state.starts_with("ACTIVE")) {
    port.state = "ACTIVE";
  }
  port.type = device.text("hca_type");
  if (port.type.empty()) {
    port.type = device.text("device/device");
  }
  port.card = device.text("sys_image_guid");
  std::erase(port.card, ':');
  if (port.card.find_first_not_of('0') == std::string::npos) {
    port.card = "";
  }
  const std::string place = (device / "device").resolved();
  port.pci = PciAddress::parse(place.substr(place.rfind('/') + 1));
  if (!port.pci) {
    port.pci = PciAddress::parse(cut(cut(device.text("device/uevent"), "PCI_SLOT_NAME=").second, "\n").first);
  }
  port.from = {folder.path("state"), 0, fmt::format("{}, {}", labels[3], labels[4])};
  return port;
}

void read_ports(const Folder& root, Facts& facts) {
  // More than the subnet manager's chatter.
  constexpr double kRealTraffic = 1e9;
  Samples samples;
  if (const Status status = read_rdma(root, samples); !status && status.error().code != ENOENT) {
    facts.gaps.push_back({Layer::rdma, status.error().message});
  }
  // Each port's samples follow its description.
  for (const Sample& sample : samples) {
    const Folder device = root / "sys/class/infiniband" / sample.labels.at(0);
    const Folder folder = device / "ports" / sample.labels.at(1);
    if (sample.metric == Metric::rdma_port_info) {
      facts.ports.push_back(describe_port(device, folder, sample.labels));
    }
    RdmaPort& port = facts.ports.back();
    if (sample.metric == Metric::rdma_port_rate) {
      port.rate = sample.value * 8 / 1e9;
      port.rate_from = {folder.path("rate"), 0, folder.text("rate")};
    } else if (sample.metric == Metric::rdma_port_bytes) {
      port.has_carried_traffic = port.has_carried_traffic || sample.value > kRealTraffic;
    } else if (sample.metric == Metric::rdma_port_errors) {
      const std::string& counter = sample.labels.at(2);
      if (const auto kind = kind_of_port_counter(counter)) {
        port.errors.push_back(
            {*kind, counter, sample.value, {folder.path("counters/" + counter), 0, fmt::format("{}", sample.value)}});
      }
    }
  }
  // Unused virtual functions are all down, and would outvote the real ports.
  std::erase_if(facts.ports, [&](const RdmaPort& port) {
    return !port.is_active() && (root / "sys/class/infiniband" / port.device).exists("device/physfn");
  });
}

bool is_container(const Folder& root) {
  return root.exists(".dockerenv") || root.exists("run/.containerenv") || root.exists("run/secrets/kubernetes.io") ||
         root.exists(".singularity.d") ||
         (root.path() == "/" && root.text("proc/2/comm") != "kthreadd" && root.exists("proc/1"));
}

// sysfs shows every GPU of the host, while a container or a device cgroup lets us open only some.
bool hides_gpus(const Folder& root, const PciTree& tree) {
  const auto on_bus =
      std::ranges::count_if(tree, [](const auto& entry) { return entry.second.role == Role::nvidia_gpu; });
  ptrdiff_t open = 0;
  bool refused = false;
  for (const std::string& name : (root / "dev").list()) {
    if (name.starts_with("nvidia") && parse_number<unsigned>(name.substr(6))) {
      const bool allowed = access(root.path("dev/" + name).c_str(), R_OK | W_OK) == 0;
      refused = refused || !allowed;
      if (allowed) {
        ++open;
      }
    }
  }
  return open < on_bus && (refused || is_container(root));
}

// Only where NVSwitches are ours to set up, and the host's processes can be seen.
void find_fabric_manager(const Folder& root, Facts& facts) {
  const auto switches = std::ranges::count_if(facts.pci, [](const auto& entry) {
    return entry.second.role == Role::nvswitch && entry.second.driver == "nvidia-nvswitch";
  });
  if (switches == 0 || root.text("proc/2/comm") != "kthreadd") {
    return;
  }
  const Folder processes = root / "proc";
  const bool runs = std::ranges::any_of(processes.list(), [&](const std::string& pid) {
    return parse_number<unsigned>(pid) && (processes / pid).text("comm").starts_with("nv-fabricmanage");
  });
  facts.fabric_manager_runs = {
      runs,
      {processes.path(), 0,
       fmt::format("{} NVSwitches, and {} nv-fabricmanager process", switches, runs ? "an" : "no")}};
}

void note_unread_acs(Facts& facts) {
  for (const auto& [address, gpu] : facts.pci) {
    for (const auto& [other, nic] : facts.pci) {
      if (!gpu.is_gpu() || nic.role != Role::rdma_nic) {
        continue;
      }
      const auto ports = switch_ports_between(facts.pci, gpu, nic);
      if (!ports.empty() && !ports.front()->acs_redirect) {
        facts.gaps.push_back({Layer::gdr, "only root can read ACS"});
        return;
      }
    }
  }
}

}  // namespace

double boot_time(const Folder& root) {
  // The kernel log's clock, like ours, stands still while the machine sleeps.
  const double own_boot = clock_origin();
  if (root.path() == "/") {
    return own_boot;
  }
  return find_number(root.text("proc/stat"), "btime").value_or(own_boot);
}

Facts read_node_facts(const Folder& root) {
  Facts facts;
  read_kernel(root, facts);
  read_numa(root, facts);
  facts.pci = read_pci_tree(root);
  facts.confined = hides_gpus(root, facts.pci);
  read_ports(root, facts);
  find_fabric_manager(root, facts);
  note_unread_acs(facts);
  return facts;
}

bool sees_host_processes(const Folder& root) { return !is_container(root) || root.text("proc/2/comm") == "kthreadd"; }

}  // namespace gpusleuth
