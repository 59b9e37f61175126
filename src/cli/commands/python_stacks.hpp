#pragma once

#include "cli/command.hpp"

namespace gpusleuth {

// The internal command that prints a process's Python stacks as JSON.
Command python_stacks_command();

}  // namespace gpusleuth
