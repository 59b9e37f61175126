#pragma once

#include "cli/command.hpp"
#include "cli/progress_line.hpp"
#include "gather/gatherer.hpp"

namespace gpusleuth {

// Whether the command line names agents, by a flag or as HOST:PORT operands.
bool names_agents(const Invocation& call);

// Whether the input is live, as opposed to a fixed range of the past. `serves` says that --serve is given.
bool is_watched(const Invocation& call, bool serves);

// Opens the one input that the command line names: agents, Prometheus, Kafka or files. It fails if there are several,
// or if a flag belongs to another kind of input. `seen` and `progress` must outlive the result.
Result<std::unique_ptr<gather::Gatherer>> open_fleet_input(const Invocation& call, bool serves, fleet::FleetState& seen,
                                                           ProgressLine& progress);

}  // namespace gpusleuth
