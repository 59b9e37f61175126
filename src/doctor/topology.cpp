// The matrix of nvidia-smi topo -m, from the PCI tree and the links.

#include <algorithm>

#include "base/text.hpp"
#include "doctor/host_check.hpp"

namespace gpusleuth::doctor {
namespace {

struct DevicePlace {
  std::string name;
  const PciDevice* device;
  const GpuFacts* gpu;
};

std::string cell(const Facts& facts, const DevicePlace& from, const DevicePlace& to) {
  if (&from == &to) {
    return "X";
  }
  // The peers of a GPU that is down may still list it, but its links cannot be counted.
  if (from.gpu != nullptr && to.gpu != nullptr && (from.gpu->trouble || to.gpu->trouble)) {
    return "?";
  }
  // At first a GPU is asked only about the peers that were opened before it, so either side may know of the link.
  if (from.gpu != nullptr && to.gpu != nullptr && from.gpu->index && to.gpu->index &&
      (from.gpu->linked_to.contains(*to.gpu->index) || to.gpu->linked_to.contains(*from.gpu->index))) {
    const bool switched = from.gpu->get(GpuDetail::fabric_ready) || facts.fabric_manager_runs;
    // Without a switch, a GPU's links are shared out among its peers.
    const size_t links = std::min(from.gpu->active_links(), to.gpu->active_links());
    if (from.gpu->vendor == Vendor::amd) {
      return "XGMI";
    }
    if (switched && links > 0) {
      return fmt::format("NV{}", links);
    }
    return "NV";
  }
  const std::string_view distance = pci_distance(facts.pci, *from.device, *to.device);
  if (distance.empty()) {
    return "?";
  }
  return std::string(distance);
}

std::vector<DevicePlace> find_device_places(const Facts& facts) {
  std::vector<DevicePlace> places;
  const bool listed = facts.listed_gpus() > 0;
  for (const auto& [address, device] : facts.pci) {
    const GpuFacts* gpu = facts.gpu_at(address);
    if (!device.is_gpu()) {
      continue;
    }
    if (!listed) {
      // The drivers number GPUs by ascending address.
      places.push_back({fmt::format("GPU{}", places.size()), &device, gpu});
    } else if (gpu != nullptr && gpu->index) {
      places.push_back({fmt::format("GPU{}", *gpu->index), &device, gpu});
    }
  }
  if (places.empty()) {
    return places;
  }
  for (const auto& [address, device] : facts.pci) {
    const auto port = std::ranges::find(facts.ports, std::optional(address), &RdmaPort::pci);
    if (port != facts.ports.end()) {
      places.push_back({port->device, &device, nullptr});
    } else if (device.role == PciDevice::Role::rdma_nic && address.function == 0) {
      places.push_back({address.kernel_form(), &device, nullptr});
    }
  }
  return places;
}

}  // namespace

std::optional<Matrix> derive_topology(const Facts& facts) {
  constexpr size_t kMostPlaces = 128;
  const std::vector<DevicePlace> places = find_device_places(facts);
  const bool has_shape = std::ranges::any_of(
      places, [](const DevicePlace& place) { return place.device->parent || place.device->numa_node; });
  if (!has_shape || places.size() > kMostPlaces) {
    return std::nullopt;
  }
  Matrix matrix;
  for (const DevicePlace& from : places) {
    matrix.columns.push_back(from.name);
    Matrix::Row& row = matrix.rows.emplace_back(Matrix::Row{from.name});
    for (const DevicePlace& to : places) {
      row.cells.push_back(cell(facts, from, to));
    }
    if (from.device->numa_node >= 0) {
      row.numa_node = std::to_string(from.device->numa_node.value_or(0));
    }
    row.from = {from.device->from.source, from.device->from.line,
                fmt::format("{} {}", from.name, join(row.cells, " "))};
  }
  return matrix;
}

}  // namespace gpusleuth::doctor
