#pragma once

#include "cli/command.hpp"
#include "cli/progress_line.hpp"
#include "gather/gatherer.hpp"

namespace gpusleuth {

bool names_agents(const Invocation& call);

// Whether the flags name something that is looked at as it is now, not over a span.
bool is_watched(const Invocation& call, bool serves);

// Chooses among agents, Prometheus, Kafka and files, and refuses the flags of the others.
Result<std::unique_ptr<gather::Gatherer>> open_fleet_input(const Invocation& call, bool serves,
                                                           fleet::Observations& seen, ProgressLine& progress);

}  // namespace gpusleuth
