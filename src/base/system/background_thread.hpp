#pragma once

#include <functional>

#include "base/error.hpp"

namespace gpusleuth {

// Runs work that may hang on a thread that nobody joins, so the work must own all that it uses.
// The thread blocks every signal from its first instruction.
Status start_background_thread(std::function<void()> work);

}  // namespace gpusleuth
