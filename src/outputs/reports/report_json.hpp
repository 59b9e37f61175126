#pragma once

#include <nlohmann/json.hpp>

#include "model/reports/analysis.hpp"
#include "model/reports/json_keys.hpp"

namespace gpusleuth {

struct FleetReport;

// The JSON keys that every command's report has. `with_facts` adds each host's raw facts.
nlohmann::ordered_json report_tree(const Report& report, bool with_facts);
// The same, with the causes, the cost and the other keys of `run` and `analyze`.
nlohmann::ordered_json analysis_tree(const Analysis& analysis);

// The report's JSON, with the extra texts that the page shows.
nlohmann::ordered_json fleet_tree_for_page(const FleetReport& fleet);
// The same with the bill, for a saved page that has no server to ask.
nlohmann::ordered_json fleet_tree_for_saved_page(const FleetReport& fleet);
// These two add the texts and the topology picture that the page shows. `views` holds the flame graph and the timeline,
// and may be null.
nlohmann::ordered_json report_tree_for_page(const Report& report);
nlohmann::ordered_json analysis_tree_for_page(const Analysis& analysis, const nlohmann::ordered_json* views);

}  // namespace gpusleuth
