#pragma once

#include <string_view>

#include "model/hardware/pci_tree.hpp"

namespace gpusleuth::paste {

// Makes a device from lspci's words for its class and its name. A tree gives only names, so there `device_class` is
// empty and is guessed.
PciDevice describe_pci_device(PciAddress address, std::string_view device_class, std::string_view name);

// Whether a device of this name exists only in a virtual machine.
bool is_emulated_device(std::string_view name);

}  // namespace gpusleuth::paste
