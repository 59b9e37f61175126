#pragma once

#include <span>

#include "model/facts/facts.hpp"

namespace gpusleuth {

// Asks NCCL's RAS twice, a second apart, for the state of the job that these processes belong to. It asks only a socket
// that they hold themselves, so never another job's. Empty if there is none, or it gives no report. It takes up to 15
// s.
SharedList<RasReport> query_ras(std::span<const unsigned> pids);

}  // namespace gpusleuth
