#include <fcntl.h>

#include "base/system/fd.hpp"
#include "formats/system/key_values.hpp"
#include "model/hardware/pcie_link.hpp"
#include "sources/node/node_facts.hpp"

namespace gpusleuth {
namespace {

using Role = PciDevice::Role;
using Folders = std::map<PciAddress, Folder>;

std::optional<PciAddress> address_of(std::string_view name) {
  if (!contains(name, ".")) {
    return std::nullopt;
  }
  return PciAddress::parse(name);
}

// For a copy of /sys that has lost its symbolic links, where a device's folder lies inside its bridge's.
void walk(const Folder& folder, const std::optional<PciAddress>& parent, Folders& folders, PciTree& tree, int depth) {
  constexpr int kDeepest = 16;
  for (const std::string& name : folder.list()) {
    if (const auto address = address_of(name); address && depth < kDeepest) {
      folders.try_emplace(*address, folder / name);
      PciDevice& device = tree[*address];
      if (parent) {
        device.parent = parent;
      }
      walk(folder / name, address, folders, tree, depth + 1);
    }
  }
}

Folders find_devices(const Folder& root, PciTree& tree) {
  Folders folders;
  const Folder by_bus = root / "sys/bus/pci/devices";
  bool has_links = false;
  for (const std::string& name : by_bus.list()) {
    const std::string place = (by_bus / name).resolved();
    const std::vector<std::string_view> steps = split(place, '/');
    if (const auto address = address_of(name); address && (by_bus / name).exists("vendor")) {
      folders.try_emplace(*address, by_bus / name);
      tree[*address].parent = address_of(steps[steps.size() - 2]);
      has_links = has_links || steps[steps.size() - 2] != "devices";
    }
  }
  if (!has_links) {
    walk(by_bus, std::nullopt, folders, tree, 0);
    for (const std::string& name : (root / "sys/devices").list()) {
      if (name.starts_with("pci")) {
        walk(root / "sys/devices" / name, std::nullopt, folders, tree, 0);
      }
    }
  }
  return folders;
}

class ConfigSpace {
 public:
  explicit ConfigSpace(const Folder& device) : file_(open(device.path("config").c_str(), O_RDONLY | O_CLOEXEC)) {}

  // Only root may read past the first 64 bytes.
  [[nodiscard]] std::optional<uint32_t> word(uint32_t offset) const {
    uint32_t value = 0;
    if (file_ && pread(file_.get(), &value, sizeof value, offset) == sizeof value) {
      return value;
    }
    return std::nullopt;
  }

  // The control register; 0 for a port without ACS.
  [[nodiscard]] std::optional<uint32_t> acs_control() const {
    constexpr uint32_t kFirstExtended = 0x100;
    constexpr uint32_t kAcs = 0x0d;
    constexpr int kMostCapabilities = 64;
    uint32_t offset = kFirstExtended;
    for (int seen = 0; offset >= kFirstExtended && seen < kMostCapabilities; ++seen) {
      const auto header = word(offset);
      if (!header) {
        return std::nullopt;
      }
      if ((*header & 0xffffU) == kAcs) {
        return word(offset + 4).value_or(0) >> 16U;
      }
      offset = (*header >> 20U) & ~3U;
    }
    return 0;
  }

 private:
  Fd file_;
};

std::optional<PcieLink> read_link(const Folder& folder, const std::string& which) {
  const std::string speed = folder.text(which + "_link_speed");
  const std::string width = folder.text(which + "_link_width");
  if (speed.empty() && width.empty()) {
    return std::nullopt;
  }
  return PcieLink{leading_number(speed),
                  pcie_width(parse_number<double>(width)),
                  {folder.path(which + "_link_*"), 0, fmt::format("{}, x{}", speed, width)}};
}

void read_aer_errors(const Folder& folder, PciDevice& device) {
  struct Counter {
    std::string_view file, total, name;
    ErrorCount::Kind kind;
  };
  constexpr std::array<Counter, 3> kCounters{{
      {"aer_dev_correctable", "TOTAL_ERR_COR", "corrected PCIe errors", ErrorCount::Kind::aer_corrected},
      {"aer_dev_nonfatal", "TOTAL_ERR_NONFATAL", "uncorrected PCIe errors", ErrorCount::Kind::aer_uncorrected},
      {"aer_dev_fatal", "TOTAL_ERR_FATAL", "fatal PCIe errors", ErrorCount::Kind::aer_uncorrected},
  }};
  for (const Counter& counter : kCounters) {
    if (const auto total = find_number(folder.text(counter.file), counter.total)) {
      device.errors.push_back({counter.kind,
                               std::string(counter.name),
                               *total,
                               {folder.path(counter.file), 0, fmt::format("{} {}", counter.total, *total)}});
    }
  }
}

void read_details(const Folder& folder, PciDevice& device) {
  const std::string uevent = folder.text("uevent");
  if (const std::string driver = (folder / "driver").resolved(); !driver.ends_with("/driver")) {
    device.driver = driver.substr(driver.rfind('/') + 1);
  } else if (!uevent.empty()) {
    device.driver = cut(cut(uevent, "DRIVER=").second, "\n").first;
  }
  device.device_id = cut(folder.text("device"), "0x").second;
  std::string driver_name = device.driver.value_or("");
  if (driver_name.empty()) {
    driver_name = "none";
  }
  device.from = {
      folder.path(), 0,
      fmt::format("vendor {}, device 0x{}, driver {}", folder.text("vendor"), device.device_id, driver_name)};
  device.numa_node = parse_number<int>(folder.text("numa_node"));
  // A GPU that is handed to a virtual machine is the guest's to judge.
  if (device.is_gpu() && device.driver.value_or("").starts_with("vfio")) {
    return;
  }
  device.capability = read_link(folder, "max");
  device.status = read_link(folder, "current");
  read_aer_errors(folder, device);

  const ConfigSpace config(folder);
  // The vendor's id would not do: a virtual function reads all ones there.
  constexpr uint32_t kClassOffset = 0x08;
  if (device.is_gpu() && config.word(kClassOffset) == ~0U) {
    device.unresponsive = {folder.path("config"), 0, "it reads all ones"};
  }
  if (device.role != Role::bridge) {
    return;
  }
  if (const auto control = config.acs_control()) {
    const bool requests = (*control & 4U) != 0;
    const bool completions = (*control & 8U) != 0;
    device.set_acs(requests, completions,
                   {folder.path("config"), 0,
                    fmt::format("ACSCtl: ReqRedir{} CmpltRedir{}", requests ? '+' : '-', completions ? '+' : '-')});
  }
}

}  // namespace

PciTree read_pci_tree(const Folder& root) {
  PciTree tree;
  const Folders folders = find_devices(root, tree);
  std::map<std::pair<uint32_t, uint32_t>, PciAddress> bridge_to_bus;
  for (const auto& [address, folder] : folders) {
    PciDevice& device = tree[address];
    device.pci = address;
    device.role = role_of(parse_number<unsigned>(folder.text("vendor"), 16).value_or(0),
                          parse_number<unsigned>(folder.text("class"), 16).value_or(0) >> 8U);
    if (device.role == Role::bridge) {
      const uint32_t bus = parse_number<uint32_t>(folder.text("secondary_bus_number")).value_or(0);
      if (bus > address.bus) {
        bridge_to_bus[{address.domain, bus}] = address;
      }
    }
    // A host can have hundreds of virtual functions, and they share their card's link.
    if (!device.is_gpu() && device.role != Role::bridge && folder.exists("physfn")) {
      device.role = Role::other;
    }
  }
  for (auto& [address, device] : tree) {
    if (const auto bridge = bridge_to_bus.find({address.domain, address.bus});
        !device.parent && bridge != bridge_to_bus.end()) {
      device.parent = bridge->second;
    }
  }
  prune(tree);
  for (auto& [address, device] : tree) {
    read_details(folders.at(address), device);
  }
  return tree;
}

}  // namespace gpusleuth
