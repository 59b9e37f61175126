#pragma once

#include "acting/node_check.hpp"
#include "client/http_client.hpp"

namespace gpusleuth::acting {

struct AgentAnswer {
  NodeCheck check;
  double snapshot_time = 0;  // of its readings, by the agent's clock; it stays the same until they are renewed
};

// Asks an agent for its scrape and its findings. Whatever goes wrong is the check's `problem`.
AgentAnswer ask_agent(HttpClient& agent);

}  // namespace gpusleuth::acting
