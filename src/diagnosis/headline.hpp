#pragma once

#include "model/reports/analysis.hpp"

namespace gpusleuth::diagnosis {

// Makes the verdict "healthy" into "unknown" where a part of the input was dropped.
void withhold_healthy(Report& report);

// Sets the headline and the blame, from the verdict and the findings in their order. `is_watched` says that the report
// is on a live node and not on a job.
void write_headline(Analysis& analysis, bool is_watched);

}  // namespace gpusleuth::diagnosis
