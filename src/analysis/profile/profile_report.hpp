#pragma once

#include <span>

#include "model/reports/analysis.hpp"

namespace gpusleuth::analysis {

// Judges the profiles as one job, and adds their summary, causes and notes to the analysis. Returns their findings,
// the `code.` ones first and each kind by size, for the host named `host`. Where nothing can be judged, the analysis
// gets a note, and a summary only if there are sampled stacks to look at.
std::vector<Finding> report_profiles(std::span<const std::shared_ptr<const Profile>> profiles, const std::string& host,
                                     Analysis& analysis);

}  // namespace gpusleuth::analysis
