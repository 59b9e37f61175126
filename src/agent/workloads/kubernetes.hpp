#pragma once

#include <set>

#include "agent/workloads/settings.hpp"
#include "base/files.hpp"
#include "formats/cluster/cluster_json.hpp"

// Each of these waits for a server.
namespace gpusleuth {

// The GPUs that the kubelet has given out. NVIDIA's DRA devices still lack their `device`.
Result<std::vector<PodClaim>> list_pod_claims(const WorkloadSettings& settings, const Folder& root);

struct ClusterFacts {
  std::map<PodName, PodDetails> pods;
  SliceDevices devices;
};

// Pods that are in `known` are not asked for again.
Result<ClusterFacts> ask_api_server(const WorkloadSettings& settings, const std::set<PodName>& pods, bool wants_slices,
                                    const ClusterFacts& known);

inline constexpr std::string_view kNvidiaDraDriver = "gpu.nvidia.com";

}  // namespace gpusleuth
