#pragma once

#include <string_view>

#include "base/error.hpp"
#include "model/billing/tenant.hpp"

namespace gpusleuth {

// Every device in the kubelet's ListPodResourcesResponse, v1, without its `device`.
Result<std::vector<PodClaim>> parse_pod_resources(std::string_view message);

// An id of NVIDIA's, GKE's or HAMi's device plugin. Any other stays as it is.
DeviceName parse_device_id(std::string_view id);

}  // namespace gpusleuth
