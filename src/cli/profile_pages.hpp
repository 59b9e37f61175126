#pragma once

// The pages of outputs/page/page.hpp, with a flame graph and a timeline for each analysis that has a profile.

#include <string>

namespace gpusleuth {

struct Analysis;

// As HTML.
std::string analysis_with_views(const Analysis& analysis);
std::string comparison_with_views(const Analysis& before, const Analysis& after);

// As JSON. The views are coarser than a report's. They are left out if the answer would then have more than
// `most_bytes`, or if there is no memory for them.
std::string paste_answer_with_views(const Analysis& analysis, size_t most_bytes);

}  // namespace gpusleuth
