#include "model/hardware/pci_tree.hpp"

#include <algorithm>
#include <set>

#include "model/hardware/pcie_link.hpp"

namespace gpusleuth {
namespace {

using Role = PciDevice::Role;
using Path = std::vector<const PciDevice*>;

// Each device's path below the lowest bridge that both share. Absent if they share none.
std::optional<std::pair<Path, Path>> branches(const PciTree& tree, const PciDevice& a, const PciDevice& b) {
  Path first = path_to_root(tree, a);
  Path second = path_to_root(tree, b);
  if (first.back() != second.back()) {
    return std::nullopt;
  }
  while (!first.empty() && !second.empty() && first.back() == second.back()) {
    first.pop_back();
    second.pop_back();
  }
  return std::pair(first, second);
}

}  // namespace

Role role_of(unsigned vendor, unsigned device_class) {
  constexpr unsigned kNvidia = 0x10de;
  constexpr unsigned kAmd = 0x1002;
  constexpr unsigned kMellanox = 0x15b3;
  const bool display = device_class >> 8U == 0x03;
  if (device_class == 0x0604) {
    return Role::bridge;
  }
  if (vendor == kNvidia && (display || device_class == 0x0680)) {
    if (display) {
      return Role::nvidia_gpu;
    }
    return Role::nvswitch;
  }
  if (vendor == kAmd && (display || device_class == 0x1200)) {
    return Role::amd_gpu;
  }
  if (device_class >> 8U == 0x02) {
    if (vendor == kMellanox || device_class == 0x0207) {
      return Role::rdma_nic;
    }
    return Role::nic;
  }
  return Role::other;
}

Path path_to_root(const PciTree& tree, const PciDevice& device) {
  Path path{&device};
  for (auto parent = device.parent; parent; parent = path.back()->parent) {
    const auto found = tree.find(*parent);
    // A paste of several machines can make a loop.
    if (found == tree.end() || std::ranges::count(path, &found->second) > 0) {
      break;
    }
    path.push_back(&found->second);
  }
  return path;
}

Path switch_ports_between(const PciTree& tree, const PciDevice& a, const PciDevice& b) {
  const auto both = branches(tree, a, b);
  Path ports;
  if (both) {
    for (const Path* branch : {&both->first, &both->second}) {
      std::ranges::copy_if(*branch, std::back_inserter(ports), [](auto* port) { return port->role == Role::bridge; });
    }
  }
  return ports;
}

std::string_view pci_distance(const PciTree& tree, const PciDevice& a, const PciDevice& b) {
  if (const auto both = branches(tree, a, b)) {
    if (both->first.size() <= 2 && both->second.size() <= 2) {
      return "PIX";
    }
    return "PXB";
  }
  const PciAddress first = path_to_root(tree, a).back()->pci;
  const PciAddress second = path_to_root(tree, b).back()->pci;
  if (first.domain == second.domain && first.bus == second.bus) {
    return "PHB";
  }
  if (!a.numa_node || !b.numa_node) {
    return "";
  }
  if (a.numa_node == b.numa_node) {
    return "NODE";
  }
  return "SYS";
}

void prune(PciTree& tree) {
  std::set<PciAddress> wanted;
  for (const auto& [address, device] : tree) {
    if (device.role != Role::other && device.role != Role::bridge) {
      for (const PciDevice* step : path_to_root(tree, device)) {
        wanted.insert(step->pci);
      }
    }
  }
  std::erase_if(tree, [&](const auto& entry) { return !wanted.contains(entry.first); });
}

std::optional<double> narrowest_link(const PciTree& tree, const std::optional<PciAddress>& address) {
  if (!address || !tree.contains(*address)) {
    return std::nullopt;
  }
  std::optional<double> narrowest;
  // Each device on the path is one end of a link. An idle link lowers its speed but not its width, so we take the
  // highest speed and the present width.
  for (const PciDevice* end : path_to_root(tree, tree.at(*address))) {
    const PcieLink best = end->capability.value_or(PcieLink());
    std::optional<double> width = best.width;
    if (end->status && end->status->width) {
      width = end->status->width;
    }
    const auto carries = pcie_payload(pcie_generation(best.speed), width);
    if (carries && (!narrowest || *carries < *narrowest)) {
      narrowest = carries;
    }
  }
  return narrowest;
}

}  // namespace gpusleuth
