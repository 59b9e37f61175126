#pragma once

#include <span>

#include "model/hardware/gpu.hpp"

namespace gpusleuth {

// All that says whose the GPUs are.
struct Holdings {
  const std::map<uint32_t, ProcessOwner>& owners;
  std::span<const PodClaim> claims;
  const std::map<PodName, PodDetails>& pods;
  std::span<const MappedJob> mapped;
  bool names_pods = false;
  bool shows_pod_uid = false;
  bool virtual_gpus = false;
};

// `earlier` are its tenants of the frame before.
void assign_tenants(Gpu& gpu, const Holdings& holdings, std::span<const Tenant> earlier = {});

}  // namespace gpusleuth
