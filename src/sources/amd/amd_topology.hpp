#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "formats/system/amd_sysfs.hpp"

namespace gpusleuth {

struct AmdPartition {
  unsigned id = 0;
  std::string kfd_id;  // names this partition in a process's files
  KfdNode node;
};

struct AmdCard {
  PciAddress pci;
  Folder device;
  std::vector<AmdPartition> partitions;  // one on an unpartitioned GPU, and none without KFD
};

// Of all GPUs, in the order of KFD's nodes, and without their ids.
std::vector<AmdPartition> find_kfd_partitions(const Folder& root);

// The physical GPUs by ascending PCI address, as AMD's tools number them. Touches no hardware.
std::vector<AmdCard> find_amd_cards(const Folder& root);

// Changes when a GPU or a partition comes or goes, and is cheap enough for every tick.
std::string amd_fingerprint(const Folder& root);

}  // namespace gpusleuth
