#pragma once

#include "model/reports/report.hpp"

namespace gpusleuth::doctor {

// From the findings and what each host's rules checked: the layers' states, the verdicts and the layer to blame. It
// also puts the findings in order.
void conclude(Report& report);

// After that: the command that would check the lowest layer that is unchecked.
void suggest_next_step(Report& report);

}  // namespace gpusleuth::doctor
