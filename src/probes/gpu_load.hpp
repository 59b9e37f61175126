#pragma once

#include <functional>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "model/hardware/gpu.hpp"

namespace gpusleuth {

// Keeps every GPU of the vendor busy with memory fills and copies from the host, through libcuda or HIP, so that
// readings can be checked under load without a compiler or a framework. Calls `started` once all are at work.
Status load_gpus(Vendor vendor, Duration duration, const std::function<void(int gpus)>& started);

}  // namespace gpusleuth
