#pragma once

#include "doctor/jobs/flight_waits.hpp"

namespace gpusleuth::doctor {

// Finds the first collective on which ranks disagree, or else a send that disagrees with its receive. The finding is
// only information if all ranks got past the call and none is waiting.
std::optional<Finding> find_mismatch(const FlightJob& job, const WaitGraph& graph);

// For a graph with a cycle: the ranks have called their collectives, sends and receives in different orders.
Finding describe_cycle(const FlightJob& job, const WaitGraph& graph);

}  // namespace gpusleuth::doctor
