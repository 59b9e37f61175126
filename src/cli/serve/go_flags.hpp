#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace gpusleuth {

// dcgm-exporter is a Go program, so its users write -rbmn, -collectors x, --f=x and -k=false. This rewrites every such
// spelling to "--name value" or "--switch=value", and fails for an unknown flag.
//
// Arguments that are not flags go into `operands`, and are an error if that is null. With `ends_at_operand`, everything
// from the first operand on is an operand.
Result<std::vector<std::string>> normalise_flags(std::span<const std::string> arguments, std::span<const Flag> flags,
                                                 std::vector<std::string>* operands = nullptr,
                                                 bool ends_at_operand = false);

}  // namespace gpusleuth
