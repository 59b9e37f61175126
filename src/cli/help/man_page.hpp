#pragma once

#include <span>
#include <string>

#include "cli/command.hpp"

namespace gpusleuth {

// Returns gpusleuth(1) in roff, with a section for each of these commands.
std::string man_page(std::span<const Command> commands);

}  // namespace gpusleuth
