#pragma once

#include <string_view>

namespace gpusleuth {

// What healthy hardware gives, in GB/s and one direction. 0 where no figure is known.
struct GpuModel {
  std::string_view names;  // as is_model() takes them
  bool on_board = false;   // the GPUs of a node are all joined by NVLink or xGMI
  double host_copy = 0;
  double pair_of_eight = 0;  // a copy between two GPUs of a board of eight
  double pair_of_four = 0;   // the same on a board of four, which has no NVSwitch
  double busbw = 0;          // all_reduce on eight, without NVLS
  bool switched = false;     // a board of eight has NVSwitches, so fewer GPUs are about as fast
  bool consumer = false;     // no P2P and no GPUDirect RDMA
  bool c2c = false;          // its PCIe link is one lane by design
};

// Whether a GPU's name holds one of the models, which bars separate, as whole words. Case is ignored, and blanks,
// hyphens and underscores are alike. A word also ends where digits and letters meet, so "A10" is in "A10G" and not in
// "A100", and "SXM" is in "SXM4". A model that ends in `*` need only start a word.
bool is_model(std::string_view name, std::string_view models);

// All zero for a name that is not known.
const GpuModel& describe_model(std::string_view name);

bool is_amd_model(std::string_view name);

}  // namespace gpusleuth
