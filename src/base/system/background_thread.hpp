#pragma once

#include <functional>

#include "base/error.hpp"

namespace gpusleuth {

// Runs `work` on a detached thread, for work that may hang. Nobody joins the thread, so `work` must own everything that
// it uses. The thread starts with all signals blocked. It fails if the system cannot start a thread.
Status start_background_thread(std::function<void()> work);

}  // namespace gpusleuth
