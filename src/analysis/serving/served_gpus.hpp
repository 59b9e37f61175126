#pragma once

// The GPUs that an inference server holds.

#include <span>

#include "analysis/cost/prices.hpp"
#include "model/hardware/gpu.hpp"

namespace gpusleuth {

struct ServedGpus {
  std::vector<std::string> names;  // "0", or "0.3" for an instance
  std::string workload;
  double dollars_per_hour = kUnknown;  // unknown unless every GPU has a price
  double watts = kUnknown;             // unknown unless every GPU gives its power
};

// Sums up the GPUs on which these processes run, and adds gpusleuth_gpu_server_info to each. Processes that share a GPU
// split it by the memory that they hold, and a MIG instance counts by its compute slices.
ServedGpus mark_served_gpus(std::span<Gpu> gpus, std::span<const uint32_t> pids, const std::string& server,
                            std::string_view kind, const Prices& prices);

// The kind of the server that mark_served_gpus() has put on the GPU or on that instance; else empty.
std::string server_kind_on(const Gpu& gpu, std::optional<unsigned> instance);

// A server waits for requests, so its GPUs' rests and changes of pace are no fault.
inline bool is_served(const Entity& gpu) { return gpu.traits.contains(traits::kServer); }

}  // namespace gpusleuth
