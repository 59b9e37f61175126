#pragma once

#include <span>
#include <string>

#include "cli/command.hpp"

namespace gpusleuth {

// Each returns a completion script for these commands, which the packages install.
std::string bash_completions(std::span<const Command> commands);
std::string zsh_completions(std::span<const Command> commands);
std::string fish_completions(std::span<const Command> commands);

}  // namespace gpusleuth
