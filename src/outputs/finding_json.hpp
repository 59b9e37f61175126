#pragma once

#include <nlohmann/json.hpp>

#include "model/finding.hpp"

namespace gpusleuth {

nlohmann::ordered_json finding_tree(const Finding& finding);

}  // namespace gpusleuth
