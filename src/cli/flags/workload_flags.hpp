#pragma once

#include "cli/serve/serve_settings.hpp"

namespace gpusleuth {

// clang-format off
inline constexpr Flag kServiceAccountFlag{"kubernetes-service-account", "", "GPUSLEUTH_SERVICE_ACCOUNT", "DIR", "The folder with the token and ca.crt for the API server. Default: the pod's own service account"};
// clang-format on

// Reads the options that say how a GPU's jobs are found, from `settings.options` into the rest of `settings`.
Status read_workload_options(ServeSettings& settings);

}  // namespace gpusleuth
