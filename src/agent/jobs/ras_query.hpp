#pragma once

#include <span>

#include "model/facts/facts.hpp"

namespace gpusleuth {

// Asks NCCL's RAS service twice, a second apart, for the state of the job that these processes belong to. It connects
// only to a socket that they hold themselves, so never to another job's. The result is empty if there is no such socket
// or no answer. It blocks for up to 15 s.
SharedList<RasReport> query_ras(std::span<const unsigned> pids);

}  // namespace gpusleuth
