#pragma once

#include "cli/command.hpp"

namespace gpusleuth {

// The command that asks a running `gpusleuth run` to capture a GPU timeline, and waits for the outcome.
Command timeline_command();

}  // namespace gpusleuth
