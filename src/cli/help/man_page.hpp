#pragma once

#include <span>
#include <string>

#include "cli/command.hpp"

namespace gpusleuth {

std::string man_page(std::span<const Command> commands);

}  // namespace gpusleuth
