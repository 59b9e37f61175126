#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace gpusleuth {

// dcgm-exporter is a Go program, so its users write -rbmn, -collectors x, --f=x and -k=false. This rewrites
// every such spelling to "--name value" or "--switch=value", and names a flag that is unknown.
// What is no flag goes into `operands`, and is an error without them.
Result<std::vector<std::string>> normalise_flags(std::span<const std::string> arguments, std::span<const Flag> flags,
                                                 std::vector<std::string>* operands = nullptr,
                                                 bool ends_at_operand = false);

}  // namespace gpusleuth
