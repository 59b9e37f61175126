#pragma once

#include <functional>
#include <memory>

#include "sources/gpu/plan.hpp"
#include "sources/source.hpp"

namespace gpusleuth {

// Makes the source for one vendor's GPUs, which are read in a helper process. `on_state_change` is called from another
// thread when a GPU or the driver changes its state between ticks.
std::unique_ptr<Source> make_gpu_source(GpuPlan plan, std::function<void()> on_state_change);

}  // namespace gpusleuth
