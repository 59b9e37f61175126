#pragma once

#include <map>
#include <optional>
#include <span>

#include "formats/settings/exporter_config.hpp"

namespace gpusleuth {

inline constexpr size_t kLargestSettingsFile = size_t{4} << 20U;

// What each file held when it was read, by its name.
using SettingsFiles = std::map<std::string, std::string>;

struct LoadedCounters {
  CounterList list;
  SettingsFiles files;  // empty where they are built in or listed by topic
};

// Loads the counters that --collectors names, which is a CSV file or a list of topics. Without that option it loads
// dcgm-exporter's default file, or our built-in list if that file does not exist.
Result<LoadedCounters> load_counters(const std::optional<OptionValue>& collectors, std::span<const Dialect> dialects);

}  // namespace gpusleuth
