#pragma once

#include <functional>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "model/hardware/gpu.hpp"

namespace gpusleuth {

// Keeps every GPU of the vendor busy with memory fills and copies from the host, through libcuda or HIP, so that
// readings can be checked under load without a compiler or a framework. It calls `started` once all are at work, and
// returns after `duration`. It fails if there is no runtime or no GPU, or if a call fails. Run it in a process of its
// own, since it never frees the GPUs' memory.
Status load_gpus(Vendor vendor, Duration duration, const std::function<void(int gpus)>& started);

}  // namespace gpusleuth
