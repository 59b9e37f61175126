#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/hardware/pci_address.hpp"

// The text files of amdgpu and KFD.
namespace gpusleuth {

struct DpmClocks {
  std::optional<double> current;  // MHz
  std::optional<double> highest;  // MHz
};

// Reads pp_dpm_sclk or pp_dpm_mclk, which list a clock's levels and mark the current one with a star.
DpmClocks parse_dpm_clocks(std::string_view text);

// Counts of GPU memory pages with errors, by the state of their retirement.
struct BadPages {
  double retired = 0;
  double pending = 0;
  double failed = 0;
};

// Reads ras/gpu_vram_bad_pages.
BadPages parse_bad_pages(std::string_view text);

// A GPU, or one partition of a GPU, in the topology of AMD's compute driver.
struct KfdNode {
  PciAddress location;       // on a partitioned GPU the function is the partition's number
  std::string architecture;  // such as gfx942
  unsigned device_id = 0;
  uint64_t unique_id = 0;
  uint64_t hive_id = 0;       // the same for GPUs that XGMI links
  unsigned render_minor = 0;  // N in /dev/dri/renderDN
};

// Reads a node's file `properties`. Absent for a CPU's node.
std::optional<KfdNode> parse_kfd_node(std::string_view text);

// The UUID that amd-smi derives from the same two numbers.
std::string amd_uuid(uint64_t unique_id, unsigned device_id);

}  // namespace gpusleuth
