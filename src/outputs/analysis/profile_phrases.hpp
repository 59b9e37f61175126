#pragma once

// What reports say of a profile, beside its findings.

#include "model/profiles/profile_summary.hpp"
#include "outputs/analysis/analysis_report.hpp"

namespace gpusleuth {

// "a trace of 138 ms, 1 GPU, 1464 kernels".
std::string scope_of(const ProfileSummary& profile);

// Where the GPU's time went, by activity and by class of kernel. A statement may have an empty text.
Statements statements_on(const ProfileSummary& profile);

// The rows of a comparison for the GPU's shares, and for each place in the code that loses time in either run. A null
// profile is unknown in every row.
std::vector<Change> changes_between(const ProfileSummary* before, const ProfileSummary* after);

}  // namespace gpusleuth
