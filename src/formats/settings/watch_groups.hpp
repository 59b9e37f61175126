#pragma once

#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/readings/watch_group.hpp"

namespace YAML {
class Node;
}

namespace gpusleuth {

// Reads the list under `watch_groups` in the agent's configuration file. Errors name `file`, the line and the key. Call
// it within read_yaml(), which catches yaml-cpp's exceptions.
Result<std::vector<WatchGroup>> parse_watch_groups(const YAML::Node& list, std::string_view file);

}  // namespace gpusleuth
