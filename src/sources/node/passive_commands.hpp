#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"
#include "model/facts/command_record.hpp"

namespace gpusleuth {

// Runs the tools whose output doctor reads and that put no load on a GPU, each within `limit`.
std::vector<CommandRecord> run_passive_commands(Duration limit, const std::string& python);

}  // namespace gpusleuth
