#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace YAML {
class Node;
}

namespace gpusleuth {

// Parses the file and calls `read` with its root. Any exception of yaml-cpp, also one within `read`, becomes an error
// that names `file` and the line. It fails for a file of more than 256 KiB.
Status read_yaml(std::string_view bytes, std::string_view file, const std::function<Status(const YAML::Node&)>& read);

// Returns "FILE:LINE" of a node, for messages.
std::string place_of(const YAML::Node& node, std::string_view file);

// Returns a node's single value, or "" if it is missing, a list or a map.
std::string text_of_node(const YAML::Node& node);

}  // namespace gpusleuth
