#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"
#include "model/facts/command_record.hpp"

namespace gpusleuth {

// Runs the tools whose output doctor reads and that put no load on a GPU, each within `limit`. Every tool has a record,
// even one that is not installed. `python` is the interpreter to ask about PyTorch; empty for python3.
std::vector<CommandRecord> run_passive_commands(Duration limit, const std::string& python);

}  // namespace gpusleuth
