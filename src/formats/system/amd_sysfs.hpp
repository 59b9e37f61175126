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
  std::optional<double> highest;
};

// pp_dpm_sclk and pp_dpm_mclk.
DpmClocks parse_dpm_clocks(std::string_view text);

struct BadPages {
  double retired = 0;
  double pending = 0;
  double failed = 0;
};

// ras/gpu_vram_bad_pages.
BadPages parse_bad_pages(std::string_view text);

struct KfdNode {
  PciAddress location;  // on a partitioned GPU the function is the partition's number
  std::string architecture;
  unsigned device_id = 0;
  uint64_t unique_id = 0;
  uint64_t hive_id = 0;
  unsigned render_minor = 0;
};

// A node's properties; nothing for a CPU's node.
std::optional<KfdNode> parse_kfd_node(std::string_view text);

// The UUID that amd-smi derives from the same two numbers.
std::string amd_uuid(uint64_t unique_id, unsigned device_id);

}  // namespace gpusleuth
