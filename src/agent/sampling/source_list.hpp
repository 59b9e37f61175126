#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "agent/settings.hpp"
#include "sources/source.hpp"

namespace gpusleuth {

// Makes every source of a live node, in the order in which they contribute to a frame. `on_state_change` is that of
// make_gpu_source().
std::vector<std::unique_ptr<Source>> make_sources(const SamplingSettings& settings,
                                                  const std::function<void()>& on_state_change);

}  // namespace gpusleuth
