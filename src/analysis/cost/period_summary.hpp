#pragma once

#include "analysis/conclusion.hpp"

namespace gpusleuth::analysis {

// Sums up a GPU's time with one job: its means, for how long it was held and free, and which share of the held time was
// lost.
EntitySummary sum_up(const JobPeriod& period);

// Returns what the periods cost. Those of one host must stand together in `entities`. Absent if they cover no GPU's
// time.
std::optional<Cost> cost_of(std::span<const EntitySummary> entities, const Prices& prices);

}  // namespace gpusleuth::analysis
