#pragma once

#include <span>
#include <vector>

namespace gpusleuth {

// As shares of one core.
inline constexpr double kDefaultCpuBudget = 0.01;  // of `run`, `top` and `doctor`, which someone is waiting for
inline constexpr double kAgentCpuBudget = 0.0025;  // of `serve`, which runs all the time
inline constexpr double kCpuCeiling = 0.1;

// What one group of fields costs to read, and how often it should be read.
struct Demand {
  double cost_seconds = 0;      // CPU time of one read
  double wanted_seconds = 0;    // between reads, if the budget allows
  bool is_essential = false;    // the budget does not slow it, and the ceiling slows it last
  double longest_seconds = 30;  // the budget stretches the time between reads no further
};

// Returns the seconds between reads for each demand, in the same order. `budget` is a share of one core. The costliest
// demands are slowed first, and cheap ones not at all.
//
// To meet the budget, an essential demand is not slowed, and any other only to its longest period. Those limits give
// way only to the ceiling, which is kCpuCeiling or the budget, whichever is higher.
std::vector<double> plan_periods(std::span<const Demand> demands, double budget);

}  // namespace gpusleuth
