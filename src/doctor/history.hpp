#pragma once

#include "model/facts/node_memory.hpp"

namespace gpusleuth::doctor {

// Compares a live node's counters with the readings before, notes their growth in the facts, and remembers them for
// next time. Growth goes on counting for `hold` seconds. It also notices a GPU that was reset in between.
void compare_with_memory(Facts& facts, NodeMemory& memory, double hold);

}  // namespace gpusleuth::doctor
