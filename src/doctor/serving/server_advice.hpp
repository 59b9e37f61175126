#pragma once

// Which setting of an inference server to change, under the name that this server has for it.

#include "doctor/serving/server_states.hpp"

namespace gpusleuth::doctor {

// The action for a full KV cache. `preempts` says whether requests are interrupted, rather than only waiting.
std::string advise_on_full_cache(ServerKind kind, const ServerSettings& settings, bool preempts);

// The action for a queue that the KV cache does not explain.
std::string advise_on_queue(ServerKind kind, const ServerSettings& settings, const ServerStretch& queue);

}  // namespace gpusleuth::doctor
