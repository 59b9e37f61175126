#pragma once

#include "model/facts/facts.hpp"

namespace gpusleuth {

// What holds after two runs of a test: each figure at its best, and a fault of the first unless the second went well
// on that same path. Wrong data and uncorrectable errors stand whatever follows.
Facts confirmed(const Facts& first, Facts second);

// What holds of a run that was not repeated.
Facts certain_part(Facts run);

}  // namespace gpusleuth
