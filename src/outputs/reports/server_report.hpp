#pragma once

// The inference servers of a report.

#include <nlohmann/json_fwd.hpp>

#include "model/reports/report.hpp"

namespace gpusleuth {

// A list with an object for each. Keys of figures that are not known are left out.
nlohmann::ordered_json servers_tree(const Report& report);

// A sentence on each that has figures.
std::vector<std::string> describe_servers(const Report& report);

// The report's headline, if servers are all that it has to tell of; else empty.
std::string headline_on_servers(const Report& report);

}  // namespace gpusleuth
