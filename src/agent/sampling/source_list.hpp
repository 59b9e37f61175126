#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "agent/settings.hpp"
#include "sources/source.hpp"

namespace gpusleuth {

// Every source of a live node, in the order in which they contribute to a frame.
std::vector<std::unique_ptr<Source>> make_sources(const SamplingSettings& settings,
                                                  const std::function<void()>& on_news);

}  // namespace gpusleuth
