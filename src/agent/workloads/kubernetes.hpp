#pragma once

#include <set>

#include "agent/workloads/settings.hpp"
#include "base/files.hpp"
#include "formats/cluster/cluster_json.hpp"

// Each of these waits for a server.
namespace gpusleuth {

// Asks the kubelet which GPUs it has given to which containers. A claim of NVIDIA's DRA driver has no `device` yet,
// since only the API server can say which it is.
Result<std::vector<PodClaim>> list_pod_claims(const WorkloadSettings& settings, const Folder& root);

// What the API server says about this node's pods and DRA devices.
struct ClusterFacts {
  std::map<PodName, PodDetails> pods;
  SliceDevices devices;
};

// Fetches the pods, and with `wants_slices` the node's resource slices. Pods that are in `known` are not asked for
// again.
Result<ClusterFacts> ask_api_server(const WorkloadSettings& settings, const std::set<PodName>& pods, bool wants_slices,
                                    const ClusterFacts& known);

inline constexpr std::string_view kNvidiaDraDriver = "gpu.nvidia.com";

}  // namespace gpusleuth
