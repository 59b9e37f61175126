// Rules about test copies that gave wrong data, failed, or never ended.

#include <algorithm>

#include "doctor/host_check.hpp"

namespace gpusleuth::doctor {
namespace {

using FaultKind = CopyFault::Kind;

// What a CUDA error during a copy says about the node.
struct Meaning {
  unsigned code;
  Id id;
  std::string_view what;
};

// The codes are CUresults. Any other error only means that we could not test, and says nothing about the node.
constexpr auto kMeanings = std::to_array<Meaning>({
    {214, Id::gpu_ecc_uncorrectable, "hit an uncorrectable memory error"},
    {220, Id::p2p_link_errors, "hit an uncorrectable NVLink error"},
    {226, Id::p2p_link_errors, "failed over NVLink"},
    {702, Id::gpu_hang, "timed out in the driver"},
    {719, Id::gpu_driver_error, "failed on the GPU"},
    {802, Id::p2p_fabric_down, "cannot start until Fabric Manager has set up the NVSwitches"},
});

Layer layer_of(const CopyFault& fault) {
  if (fault.between_gpus) {
    if (*fault.between_gpus) {
      return Layer::p2p;
    }
    return Layer::pcie;
  }
  if (fault.from_gpu == fault.to_gpu) {
    return Layer::gpu;
  }
  if (fault.from_gpu && fault.to_gpu) {
    return Layer::p2p;
  }
  return Layer::pcie;
}

std::string describe_copy_fault(const CopyFault& fault) {
  const auto end = [](std::optional<unsigned> gpu) -> std::string {
    if (gpu) {
      return fmt::format("GPU {}", *gpu);
    }
    return "the host";
  };
  if (fault.between_gpus) {
    if (*fault.between_gpus) {
      return "a copy between GPUs";
    }
    return "a copy between the host and a GPU";
  }
  if (fault.from_gpu == fault.to_gpu) {
    if (fault.to_gpu) {
      return "a copy within its memory";
    }
    return "CUDA";
  }
  return fmt::format("a copy from {} to {}", end(fault.from_gpu), end(fault.to_gpu));
}

// One GPU of a pair is blamed only if it, and not the other, is in every pair that failed in this way.
Subject subject_of_copy_fault(const HostCheck& node, const CopyFault& fault) {
  const auto is_in_all = [&](std::optional<unsigned> gpu) {
    return gpu && std::ranges::all_of(node.facts.copy_faults, [&](const CopyFault& other) {
             return other.kind != fault.kind || other.from_gpu == gpu || other.to_gpu == gpu;
           });
  };
  if (layer_of(fault) != Layer::p2p) {
    if (fault.from_gpu || fault.to_gpu) {
      return node.gpu_subject(fault.to_gpu.value_or(fault.from_gpu.value_or(0)));
    }
    return Subject();
  }
  if (is_in_all(fault.from_gpu) == is_in_all(fault.to_gpu)) {
    return Subject();
  }
  if (is_in_all(fault.to_gpu)) {
    return node.gpu_subject(fault.to_gpu.value_or(0));
  }
  return node.gpu_subject(fault.from_gpu.value_or(0));
}

void judge_fault(HostCheck& node, const CopyFault& fault) {
  const auto report = [&](Id id, std::string_view what) -> Finding& {
    return node.report(id, critical, subject_of_copy_fault(node, fault),
                       fmt::format("{} {}", describe_copy_fault(fault), what), {fault.from});
  };
  const auto* meaning = std::ranges::find(kMeanings, fault.code.value_or(0), &Meaning::code);
  if (fault.kind == FaultKind::corrupt) {
    report(Id::gpu_corrupt_data, "gave wrong data").layer = layer_of(fault);
  } else if (fault.kind == FaultKind::hung && (fault.from_gpu || fault.to_gpu) && !node.facts.contended) {
    Finding& finding = report(Id::gpu_hang, "does not end");
    finding.layer = layer_of(fault);
    if (finding.layer == Layer::p2p) {
      finding.advise(Remedy::inspect,
                     "If the GPUs are connected by PCIe, check the IOMMU and ACS settings. If they are connected by "
                     "NVLink, reset all the GPUs.");
    }
  } else if (meaning != kMeanings.end() && !(meaning->id == Id::p2p_fabric_down && node.just_booted())) {
    report(meaning->id, meaning->what);
  } else {
    node.not_checked(Gap::inconclusive(layer_of(fault), fault.from.text));
  }
}

}  // namespace

void judge_copy_faults(HostCheck& node) {
  for (const CopyFault& fault : node.facts.copy_faults) {
    judge_fault(node, fault);
  }
}

}  // namespace gpusleuth::doctor
