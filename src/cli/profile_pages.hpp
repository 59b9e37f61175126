#pragma once

// The pages of outputs/page/page.hpp, with a flame graph and a timeline for each analysis that has a profile.

#include <string>

namespace gpusleuth {

struct Analysis;

// These two return a complete HTML report.
std::string analysis_with_views(const Analysis& analysis);
std::string comparison_with_views(const Analysis& before, const Analysis& after);

// Returns the JSON answer to an upload. Its views are coarser than a report's. They are left out if the answer would
// otherwise exceed `most_bytes`, or if memory runs out.
std::string paste_answer_with_views(const Analysis& analysis, size_t most_bytes);

}  // namespace gpusleuth
