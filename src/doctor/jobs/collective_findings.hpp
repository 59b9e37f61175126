#pragma once

#include "model/reports/report.hpp"

namespace gpusleuth::doctor {

// What flight records and RAS show: one finding for each hang, with its host and variant, and as yet without a key.
// It marks the `app` layer of the report's hosts that have such facts, and reads the findings that are there already.
std::vector<Finding> judge_flight_records_and_ras(const JobFacts& jobs, Report& report);

}  // namespace gpusleuth::doctor
