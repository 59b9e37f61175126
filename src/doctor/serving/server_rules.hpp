#pragma once

#include "model/reports/report.hpp"

namespace gpusleuth::doctor {

// Judges the inference servers among the facts of the report's hosts, and appends the findings, with their keys.
// Of a live server it reports what holds now; of a log, the worst that it shows.
void judge_servers(Report& report);

}  // namespace gpusleuth::doctor
