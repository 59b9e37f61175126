#pragma once

#include "model/facts/facts.hpp"

namespace gpusleuth {

// A test with a bad result is run twice, and this merges the two runs. Each figure is the better of the two. A fault of
// the first run is kept, unless the second went well on the same path. Wrong data and uncorrectable errors are always
// kept.
Facts confirmed(const Facts& first, Facts second);

// What can be believed of a run that could not be repeated: only wrong data and uncorrectable errors.
Facts certain_part(Facts run);

}  // namespace gpusleuth
