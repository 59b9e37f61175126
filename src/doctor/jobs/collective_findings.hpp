#pragma once

#include "model/reports/report.hpp"

namespace gpusleuth::doctor {

// Returns one finding for each hang that the flight recorders or NCCL's RAS show, with its host and variant but no key.
// It reads the findings that `report` already has, and marks the `app` layer of the hosts that have such facts as
// checked.
std::vector<Finding> judge_flight_records_and_ras(const JobFacts& jobs, Report& report);

}  // namespace gpusleuth::doctor
