#pragma once

// The inference servers of a report.

#include <nlohmann/json_fwd.hpp>

#include "model/reports/report.hpp"

namespace gpusleuth {

// A JSON array with an object for each server. The keys of unknown figures are left out.
nlohmann::ordered_json servers_tree(const Report& report);

// One sentence for each of the first few servers that have figures.
std::vector<std::string> describe_servers(const Report& report);

// The report's headline if the report is only about inference servers, and otherwise empty.
std::string headline_on_servers(const Report& report);

}  // namespace gpusleuth
