#pragma once

// A report of fleet, for people and for programs.

#include "model/reports/fleet_report.hpp"
#include "outputs/reports/report.hpp"

namespace gpusleuth {

std::string fleet_as_text(const FleetReport& fleet, const TextStyle& style);
std::string fleet_as_markdown(const FleetReport& fleet);
std::string fleet_as_json(const FleetReport& fleet);
std::string fleet_as_csv(const FleetReport& fleet);
// Prometheus's text format. The cost of each user is left out unless it `names_users`.
std::string fleet_as_metrics(const FleetReport& fleet, bool names_users);

// The wording that all forms of the report share.

// "64 nodes with 512 GPUs, from ... to ...".
std::string scope_of(const FleetReport& fleet);

// A sentence that warns of replayed or simulated readings. It is empty for live ones.
std::string_view origin_in_words(const FleetReport& fleet);

// What could not be read, and the report's own notes.
std::vector<std::string> notes_on(const FleetReport& fleet);

}  // namespace gpusleuth
