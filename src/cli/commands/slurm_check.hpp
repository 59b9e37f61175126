#pragma once

#include "cli/command.hpp"

namespace gpusleuth {

// The internal command behind deploy/slurm's prolog and health check. It examines this node as doctor does, and for a
// fault drains it under the controller's rules. It ends with 10 if the prolog must fail, and else with 0 or 3.
Command slurm_check_command();

}  // namespace gpusleuth
