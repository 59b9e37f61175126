#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/facts/error_count.hpp"
#include "model/hardware/gpu.hpp"

namespace gpusleuth {

struct PcieLink {
  std::optional<double> speed;  // GT/s
  std::optional<double> width;
  Evidence from;
  bool is_narrowed = false;  // lspci marks the width as downgraded, which tells even without the LnkCap line
};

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
  std::optional<PcieLink> capability;
  std::optional<PcieLink> status;
  std::optional<Fact<bool>> acs_redirect;
  std::optional<Evidence> unresponsive;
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

// From the vendor's id and the first four digits of the class.
PciDevice::Role role_of(unsigned vendor, unsigned device_class);

using PciTree = std::map<PciAddress, PciDevice>;

// The device, then each bridge above it that the tree holds.
std::vector<const PciDevice*> path_to_root(const PciTree& tree, const PciDevice& device);

// What the narrowest link between a device and the CPU can carry, in GB/s one way.
std::optional<double> narrowest_link(const PciTree& tree, const std::optional<PciAddress>& address);

// The ports that traffic between two devices passes before it turns round inside a switch. Empty where it goes
// through the CPU anyway.
std::vector<const PciDevice*> switch_ports_between(const PciTree& tree, const PciDevice& a, const PciDevice& b);

// PIX, PXB, PHB, NODE or SYS, as nvidia-smi topo -m names them; empty where the tree is too cut to tell.
std::string_view pci_distance(const PciTree& tree, const PciDevice& a, const PciDevice& b);

// Leaves GPUs, NICs, NVSwitches, and the bridges above them.
void prune(PciTree& tree);

}  // namespace gpusleuth
