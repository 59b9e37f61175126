#pragma once

#include "cli/command.hpp"

namespace gpusleuth {

Command timeline_command();

}  // namespace gpusleuth
