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

// Sums up the GPUs on which a server's processes run, and adds gpusleuth_gpu_server_info to each of them. Processes
// that share a GPU split it by the memory that they hold, and a MIG instance counts by its compute slices.
ServedGpus mark_served_gpus(std::span<Gpu> gpus, std::span<const uint32_t> pids, const std::string& server,
                            std::string_view kind, const Prices& prices);

// Returns the kind of server that mark_served_gpus() has noted on the GPU or on that instance, or an empty string.
std::string server_kind_on(const Gpu& gpu, std::optional<unsigned> instance);

// Whether an inference server holds the GPU. A server waits for requests, so its GPUs' idle time and changes of speed
// are no fault.
inline bool is_served(const Entity& gpu) { return gpu.traits.contains(traits::kServer); }

}  // namespace gpusleuth
