#include "formats/paste/host/pci_names.hpp"

#include "base/strings/pattern.hpp"

namespace gpusleuth::paste {
namespace {

// Returns the PCI vendor id, or 0 for a vendor that no rule needs.
unsigned vendor_of(std::string_view name) {
  if (contains_any(name, "NVIDIA|10de:")) {
    return 0x10de;
  }
  if (contains_any(name, "AMD/ATI|1002:")) {
    return 0x1002;
  }
  if (contains_any(name, "Mellanox|15b3:")) {
    return 0x15b3;
  }
  return 0;
}

// Returns the PCI class code. With -n, lspci prints that in place of words.
unsigned class_of(std::string_view words) {
  constexpr auto kClasses = std::to_array<std::pair<std::string_view, unsigned>>({
      {"PCI bridge", 0x0604},
      {"VGA", 0x0300},
      {"3D", 0x0302},
      {"Display", 0x0380},
      {"Processing acc", 0x1200},
      {"Infiniband", 0x0207},
      {"Ethernet", 0x0200},
      {"Network", 0x0280},
      {"Bridge", 0x0680},
  });
  for (const auto& [start, number] : kClasses) {
    if (words.starts_with(start)) {
      return number;
    }
  }
  return parse_number<unsigned>(words, 16).value_or(0);
}

// A GPU is function 0, and its sound and USB devices follow. An NVSwitch that lspci cannot name passes for a GPU,
// unless its device id is listed here.
unsigned guess_class(PciAddress address, std::string_view name) {
  const unsigned vendor = vendor_of(name);
  if (vendor == 0x10de && contains_any(name, "NVSwitch|1ac2|1af1|22a3")) {
    return 0x0680;
  }
  if ((vendor == 0x10de || vendor == 0x1002) && address.function == 0) {
    return 0x0302;
  }
  if (vendor == 0x15b3) {
    return 0x0200;
  }
  return 0;
}

}  // namespace

PciDevice describe_pci_device(PciAddress address, std::string_view device_class, std::string_view name) {
  static const Pattern id(R"((?:\[[0-9a-f]{4}:|Device |^[0-9a-f]{4}:)([0-9a-f]{4})\b)");
  static const Pattern bracketed(R"(\[([^\]:/]{5,})\])");
  name = cut(cut(name, " (rev ").first, " (prog-if").first;
  unsigned class_number = class_of(device_class);
  if (device_class.empty()) {
    class_number = guess_class(address, name);
  }
  PciDevice device{address, role_of(vendor_of(name), class_number)};
  device.name = name;
  if (const Match model = bracketed.find(name); model && device.is_gpu()) {
    device.name = model[1];
  }
  device.device_id = id.find(name)[1];
  return device;
}

bool is_emulated_device(std::string_view name) {
  return contains_any(name, "QEMU|Virtio|VMware|Hyper-V|Red Hat, Inc|XenSource|440FX");
}

}  // namespace gpusleuth::paste
