#pragma once

#include "model/facts/facts.hpp"

namespace gpusleuth::doctor {

// Compares the stacks that were read while a job made no progress, and names the ranks that differ from the rest.
// `findings` holds what the flight recorders and RAS showed. The new findings are appended without keys, except that a
// hang which both show becomes one finding.
void judge_stacks(const JobFacts& jobs, std::vector<Finding>& findings);

}  // namespace gpusleuth::doctor
