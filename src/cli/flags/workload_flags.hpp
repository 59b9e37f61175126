#pragma once

#include "cli/serve/serve_settings.hpp"

namespace gpusleuth {

// Reads the options that say how a GPU's jobs are found.
Status read_workload_options(ServeSettings& settings);

}  // namespace gpusleuth
