#pragma once

#include <string_view>

#include "base/error.hpp"
#include "model/billing/tenant.hpp"

namespace gpusleuth {

// Lists every device that a container holds, from the kubelet's ListPodResourcesResponse (v1) in protobuf. The `device`
// of each claim is left for the caller to fill. It fails for a malformed message.
Result<std::vector<PodClaim>> parse_pod_resources(std::string_view message);

// Splits an id from NVIDIA's, GKE's or HAMi's device plugin into the GPU, the MIG instance and the share. Any other id
// is kept as it is.
DeviceName parse_device_id(std::string_view id);

}  // namespace gpusleuth
