#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace gpusleuth {

// Receives one statistic. The name is valid only during the call.
using StatisticSink = std::function<void(std::string_view name, uint64_t value)>;

// Gives what `ethtool -S INTERFACE` prints, and needs no privilege. A driver without statistics gives none. It fails
// with the code ENODEV for an interface that this process's network namespace lacks.
Status read_ethtool_statistics(const std::string& interface, const StatisticSink& sink);

}  // namespace gpusleuth
