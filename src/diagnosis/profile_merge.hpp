#pragma once

#include "model/reports/analysis.hpp"

namespace gpusleuth::diagnosis {

// Joins the findings of a job's profiles with those that its readings have given. The readings say which resource is
// the limit and the profiles where the program meets it, so a `code.` finding leads and supplies the advice. A cause
// that both have found is told once. `of_readings` are one host's; call it for each of the job's hosts.
void merge_with_readings(std::vector<Finding>& of_profiles, std::vector<Finding>& of_readings, Analysis& analysis);

}  // namespace gpusleuth::diagnosis
