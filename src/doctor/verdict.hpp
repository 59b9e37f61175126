#pragma once

#include "model/reports/report.hpp"

namespace gpusleuth::doctor {

// Sorts the findings, and sets the status of each layer, the verdict of each host and of the whole report, and the
// suspect layer. Every `caused_by` must be the key of a finding in the report.
void conclude(Report& report);

// Sets `report.next` to the command that would check the lowest unchecked layer. Call it after conclude().
void suggest_next_step(Report& report);

}  // namespace gpusleuth::doctor
