#pragma once

#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/readings/watch_group.hpp"

namespace YAML {
class Node;
}

namespace gpusleuth {

// The list under `watch_groups` in the agent's configuration file.
Result<std::vector<WatchGroup>> parse_watch_groups(const YAML::Node& list, std::string_view file);

}  // namespace gpusleuth
