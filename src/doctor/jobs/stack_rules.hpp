#pragma once

#include "model/facts/facts.hpp"

namespace gpusleuth::doctor {

// Names the odd one out among the ranks whose stacks were read while their job stood still. `findings` are those that
// the flight recorders and RAS gave for the same job. If one of them tells of the hang too, the two become one finding.
void judge_stacks(const JobFacts& jobs, std::vector<Finding>& findings);

}  // namespace gpusleuth::doctor
