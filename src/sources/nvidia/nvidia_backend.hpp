#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "sources/gpu/plan.hpp"

namespace gpusleuth {

// The groups that an NVIDIA GPU has, and how often each is read.
std::vector<GroupPlan> nvidia_groups();

// A text that changes when a PCI device comes or goes, or the NVIDIA driver takes one on. It only lists folders.
std::string nvidia_fingerprint(const Folder& root);

// The backend loads `library` at its first inventory().
std::unique_ptr<GpuBackend> make_nvidia_backend(Folder root, std::string library = "libnvidia-ml.so.1");

}  // namespace gpusleuth
