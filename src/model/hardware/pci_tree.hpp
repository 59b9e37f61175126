#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/facts/error_count.hpp"
#include "model/hardware/gpu.hpp"

namespace gpusleuth {

// The speed and width of a PCIe link: either what one end supports, or what the link runs at now.
struct PcieLink {
  std::optional<double> speed;  // GT/s
  std::optional<double> width;  // lanes
  Evidence from;
  bool is_narrowed = false;  // lspci marks the width as downgraded, which tells even without the LnkCap line
};

// One PCI function, from sysfs or lspci.
struct PciDevice {
  // `rdma_nic` is one of a make that does RDMA; `nic` is any other.
  enum class Role : uint8_t { other, bridge, nvidia_gpu, amd_gpu, rdma_nic, nic, nvswitch };
  static constexpr std::array<std::string_view, 7> kRoleNames{"other",    "bridge", "nvidia_gpu", "amd_gpu",
                                                              "rdma_nic", "nic",    "nvswitch"};

  PciAddress pci;
  Role role = Role::other;
  std::string name;
  std::string device_id;  // four hex digits
  std::optional<PciAddress> parent;
  std::optional<std::string> driver;  // empty if none is bound; absent if that is not known
  std::optional<int> numa_node;
  std::optional<PcieLink> capability;      // LnkCap: what it supports
  std::optional<PcieLink> status;          // LnkSta: what its link runs at now
  std::optional<Fact<bool>> acs_redirect;  // whether ACS sends peer-to-peer traffic up to the CPU
  std::optional<Evidence> unresponsive;    // set if it no longer answers on the bus
  std::vector<ErrorCount> errors;
  Evidence from;
  // What ACS redirects, where `acs_redirect` is true.
  bool redirects_requests = false;
  bool redirects_completions = false;

  // Sets all three members on ACS.
  void set_acs(bool requests, bool completions, const Evidence& line) {
    acs_redirect = {requests || completions, line};
    redirects_requests = requests;
    redirects_completions = completions;
  }

  [[nodiscard]] bool is_gpu() const { return role == Role::nvidia_gpu || role == Role::amd_gpu; }
};

// Classifies a device by its PCI vendor id and the first four hexadecimal digits of its class code.
PciDevice::Role role_of(unsigned vendor, unsigned device_class);

using PciTree = std::map<PciAddress, PciDevice>;

// The device, then each bridge above it that the tree holds. The pointers here and below point into `tree`.
std::vector<const PciDevice*> path_to_root(const PciTree& tree, const PciDevice& device);

// The GB/s in one direction that the slowest link between a device and the CPU can carry. Absent if it is not known.
std::optional<double> narrowest_link(const PciTree& tree, const std::optional<PciAddress>& address);

// The ports that traffic between two devices passes before it turns round inside a switch. Empty where it goes
// through the CPU anyway.
std::vector<const PciDevice*> switch_ports_between(const PciTree& tree, const PciDevice& a, const PciDevice& b);

// PIX, PXB, PHB, NODE or SYS, as nvidia-smi topo -m names them. Empty if the tree is too incomplete to tell.
std::string_view pci_distance(const PciTree& tree, const PciDevice& a, const PciDevice& b);

// Removes all devices but GPUs, NICs, NVSwitches, and the bridges above them.
void prune(PciTree& tree);

}  // namespace gpusleuth
