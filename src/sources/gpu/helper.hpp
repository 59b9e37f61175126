#pragma once

#include "sources/gpu/backend.hpp"

namespace gpusleuth {

// The main function of the helper process. It answers the agent's requests until the agent goes away. Standard input is
// the socket to the agent, and standard output is the file of the SharedProgress. It returns only if it cannot start.
Error run_gpu_helper(GpuBackend& backend);

}  // namespace gpusleuth
