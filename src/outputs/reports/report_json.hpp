#pragma once

#include <nlohmann/json.hpp>

#include "model/reports/analysis.hpp"
#include "model/reports/json_keys.hpp"

namespace gpusleuth {

struct FleetReport;

// The keys that every command's report has.
nlohmann::ordered_json report_tree(const Report& report, bool with_facts);
nlohmann::ordered_json analysis_tree(const Analysis& analysis);

// With what the page shows beside.
nlohmann::ordered_json shown_fleet(const FleetReport& fleet);
// The same with its bill, for a page that has no server to ask.
nlohmann::ordered_json saved_fleet(const FleetReport& fleet);
nlohmann::ordered_json shown_report(const Report& report);
nlohmann::ordered_json shown_analysis(const Analysis& analysis, const nlohmann::ordered_json* views);

}  // namespace gpusleuth
