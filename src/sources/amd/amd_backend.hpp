#pragma once

#include <memory>
#include <vector>

#include "base/files.hpp"
#include "sources/gpu/plan.hpp"

namespace gpusleuth {

// The groups that an AMD GPU has, and how often each is read.
std::vector<GroupPlan> amd_groups();

// The backend reads amdgpu's files under `root`, and needs no library.
std::unique_ptr<GpuBackend> make_amd_backend(Folder root);

}  // namespace gpusleuth
