#pragma once

#include <string_view>

#include "model/hardware/pci_tree.hpp"

namespace gpusleuth::paste {

// From lspci's words. `device_class` is empty in a tree, which gives names alone.
PciDevice describe_pci_device(PciAddress address, std::string_view device_class, std::string_view name);

bool is_emulated_device(std::string_view name);

}  // namespace gpusleuth::paste
