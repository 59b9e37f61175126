#pragma once

#include <string_view>

namespace gpusleuth {

// What to expect of a healthy GPU of one model. Bandwidths are in GB/s in one direction, and 0 if they are not known.
struct GpuModel {
  std::string_view names;    // as is_model() takes them
  bool on_board = false;     // the GPUs of a node are all joined by NVLink or xGMI
  double host_copy = 0;      // a copy between the host and one GPU
  double pair_of_eight = 0;  // a copy between two GPUs of a board of eight
  double pair_of_four = 0;   // the same on a board of four, which has no NVSwitch
  double busbw = 0;          // all_reduce on eight, without NVLS
  bool switched = false;     // a board of eight has NVSwitches, so fewer GPUs are about as fast
  bool consumer = false;     // no P2P and no GPUDirect RDMA
  bool c2c = false;          // it is joined to the CPU by NVLink-C2C, so its PCIe link has one lane by design
};

// Whether a GPU's name holds one of the models, which bars separate, as whole words. Case is ignored, and blanks,
// hyphens and underscores are alike. A word also ends where digits and letters meet, so "A10" is in "A10G" and not in
// "A100", and "SXM" is in "SXM4". A model that ends in `*` need only start a word.
bool is_model(std::string_view name, std::string_view models);

// Looks a GPU up by the name that its driver gives. The result lives for ever, and is all zero for an unknown model.
// Any thread may call this.
const GpuModel& describe_model(std::string_view name);

bool is_amd_model(std::string_view name);

}  // namespace gpusleuth
