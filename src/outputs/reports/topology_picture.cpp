#include "outputs/reports/topology_picture.hpp"

#include "base/text.hpp"

namespace gpusleuth {
namespace {

using Device = TopologyPicture::Device;

struct Placed {
  Device device;
  std::optional<PciAddress> pci;
  const Matrix::Row* row = nullptr;
};

std::optional<unsigned> gpu_named(std::string_view name) {
  if (!name.starts_with("GPU")) {
    return std::nullopt;
  }
  return parse_number<unsigned>(name.substr(3));
}

std::string describe_uplink(std::optional<double> generation, std::optional<double> width) {
  std::vector<std::string> parts;
  if (generation) {
    parts.push_back(fmt::format("Gen{:.0f}", *generation));
  }
  if (width) {
    parts.push_back(fmt::format("x{:.0f}", *width));
  }
  return join(parts, " ");
}

void fill_in(const GpuFacts& gpu, Placed& placed) {
  Device& device = placed.device;
  placed.pci = gpu.pci;
  device.uplink = describe_uplink(gpu.get(Field::pcie_gen), gpu.get(Field::pcie_width));
  device.peers.insert(device.peers.end(), gpu.linked_to.begin(), gpu.linked_to.end());
  device.is_linked = gpu.active_links() > 0;
  if (device.is_linked) {
    device.outlet = fmt::format("{}/{} links", gpu.active_links(), gpu.links.size());
  } else {
    device.outlet = "";
  }
}

void fill_in(const RdmaPort& port, Placed& placed) {
  placed.pci = port.pci;
  if (!placed.device.is_linked) {
    placed.device.is_linked = port.is_active();
    if (port.is_active() && port.rate) {
      placed.device.outlet = fmt::format("{:g} Gb/s", *port.rate);
    } else {
      placed.device.outlet = lower_case(port.state);
    }
  }
}

std::vector<Placed> find_devices(const Facts& facts) {
  std::vector<Placed> all;
  const auto named = [&](const std::string& name) -> Placed& {
    const auto found = std::ranges::find(all, name, [](const Placed& placed) { return placed.device.name; });
    if (found != all.end()) {
      return *found;
    }
    return all.emplace_back(Placed{{name, gpu_named(name)}, PciAddress::parse(name)});
  };
  std::span<const Matrix::Row> rows;
  if (facts.topology) {
    rows = facts.topology->rows;
  }
  for (const Matrix::Row& row : rows) {
    Placed& placed = named(row.name);
    placed.row = &row;
    if (parse_number<unsigned>(row.numa_node)) {
      placed.device.numa_node = row.numa_node;
    } else {
      placed.device.numa_node = "";
    }
    for (size_t at = 0; at < std::min(row.cells.size(), facts.topology->columns.size()); ++at) {
      const auto peer = gpu_named(facts.topology->columns[at]);
      if (peer && (row.cells[at].starts_with("NV") || row.cells[at] == "XGMI")) {
        placed.device.peers.push_back(*peer);
      }
    }
  }
  for (const GpuFacts& gpu : facts.gpus) {
    if (gpu.index) {
      fill_in(gpu, named(fmt::format("GPU{}", *gpu.index)));
    }
  }
  // NICs alone are not worth a picture.
  if (all.empty()) {
    return all;
  }
  for (const RdmaPort& port : facts.ports) {
    fill_in(port, named(port.device));
  }
  return all;
}

void share_switches(const Matrix& matrix, std::vector<Placed>& all) {
  for (size_t at = 0; at < all.size(); ++at) {
    Placed& placed = all[at];
    for (size_t column = 0; placed.row != nullptr && column < std::min(placed.row->cells.size(), matrix.columns.size());
         ++column) {
      const auto other =
          std::ranges::find(all, matrix.columns[column], [](const Placed& one) { return one.device.name; });
      if (other != all.end() && is_one_of(placed.row->cells[column], "PIX PXB")) {
        placed.device.hub = other->device.hub = placed.device.hub.value_or(other->device.hub.value_or(at));
        // nvidia-smi gives no NUMA node for a NIC.
        if (other->device.numa_node.empty()) {
          other->device.numa_node = placed.device.numa_node;
        }
      }
    }
  }
}

bool concerns(const Finding& finding, const Placed& placed, const PciTree& tree) {
  const Subject& subject = finding.subject;
  if ((subject.gpu && subject.gpu == placed.device.gpu) || (subject.pci && subject.pci == placed.pci) ||
      (subject.kind == "nic" && cut(subject.name, "/").first == placed.device.name)) {
    return true;
  }
  if (!placed.pci) {
    return false;
  }
  const auto own = tree.find(*placed.pci);
  return finding.layer == Layer::pcie && own != tree.end() &&
         std::ranges::any_of(path_to_root(tree, own->second),
                             [&](const PciDevice* above) { return above->pci == subject.pci; });
}

void keep_most_severe(TopologyPicture::Fault& fault, const Finding& finding) {
  if (fault == nullptr || finding.severity > fault->severity) {
    fault = &finding;
  }
}

void mark(const Finding& finding, Device& device) {
  if (finding.layer == Layer::pcie || finding.layer == Layer::gdr) {
    keep_most_severe(device.uplink_fault, finding);
  } else if (finding.layer == Layer::p2p || finding.layer == Layer::rdma) {
    keep_most_severe(device.outlet_fault, finding);
  } else if (finding.layer == Layer::gpu) {
    keep_most_severe(device.own_fault, finding);
  }
}

}  // namespace

TopologyPicture picture_of(const Facts& facts, std::span<const Finding> findings) {
  constexpr size_t kMostDevices = 160;
  std::vector<Placed> all = find_devices(facts);
  all.resize(std::min(all.size(), kMostDevices));
  if (facts.topology) {
    share_switches(*facts.topology, all);
  }
  const bool is_amd = std::ranges::count(facts.gpus, Vendor::amd, &GpuFacts::vendor) > 0;
  TopologyPicture picture{is_amd ? "xGMI" : "NVLink", facts.topology.has_value()};
  for (Placed& placed : all) {
    for (const Finding& finding : findings) {
      if (finding.severity > Severity::info && finding.host == facts.host && concerns(finding, placed, facts.pci)) {
        mark(finding, placed.device);
      }
    }
    std::vector<unsigned>& peers = placed.device.peers;
    std::ranges::sort(peers);
    peers.erase(std::ranges::unique(peers).begin(), peers.end());
    placed.device.is_linked = placed.device.is_linked || !peers.empty();
    picture.devices.push_back(std::move(placed.device));
  }
  return picture;
}

}  // namespace gpusleuth
