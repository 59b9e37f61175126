#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace YAML {
class Node;
}

namespace gpusleuth {

// Hands the document to `read`. What yaml-cpp throws, there too, becomes an error with its line.
Status read_yaml(std::string_view bytes, std::string_view file, const std::function<Status(const YAML::Node&)>& read);

// "FILE:LINE".
std::string place_of(const YAML::Node& node, std::string_view file);

}  // namespace gpusleuth
