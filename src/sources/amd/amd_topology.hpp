#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "formats/system/amd_sysfs.hpp"

namespace gpusleuth {

// A part of a GPU that programs see as a device of its own. KFD, the kernel's compute driver, calls it a node.
struct AmdPartition {
  unsigned id = 0;
  std::string kfd_id;  // names this partition in a process's files
  KfdNode node;
};

// One physical GPU.
struct AmdCard {
  PciAddress pci;
  Folder device;                         // in sysfs
  std::vector<AmdPartition> partitions;  // one on an unpartitioned GPU, and none without KFD
};

// Lists the partitions of all GPUs in the order of KFD's nodes, which is HIP's order too. Their `id` is not set.
std::vector<AmdPartition> find_kfd_partitions(const Folder& root);

// The physical GPUs by ascending PCI address, as AMD's tools number them. Touches no hardware.
std::vector<AmdCard> find_amd_cards(const Folder& root);

// A text that changes when a GPU or a partition comes or goes. It only lists two folders, and is empty without any.
std::string amd_fingerprint(const Folder& root);

}  // namespace gpusleuth
