#pragma once

#include <span>

#include "model/hardware/gpu.hpp"

namespace gpusleuth {

// All that the agent knows of who uses the GPUs. It only refers to the caller's data.
struct OwnershipSources {
  const std::map<uint32_t, ProcessOwner>& owners;  // by process id
  std::span<const PodClaim> claims;
  const std::map<PodName, PodDetails>& pods;
  std::span<const MappedJob> mapped;
  bool names_pods = false;     // Kubernetes is on, so a process's pod is a tenant even without a claim
  bool shows_pod_uid = false;  // add the label pod_uid
  bool virtual_gpus = false;   // treat time slices as dcgm-exporter's virtual GPUs
};

// Fills in `gpu.tenants`, which must be empty, from the kubelet's claims, the GPU's processes and the job mapping
// folder. `earlier` are its tenants of the frame before, which stay while the GPU cannot show its processes.
void assign_tenants(Gpu& gpu, const OwnershipSources& sources, std::span<const Tenant> earlier = {});

}  // namespace gpusleuth
