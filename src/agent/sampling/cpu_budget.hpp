#pragma once

#include <span>
#include <vector>

namespace gpusleuth {

// As shares of one core.
inline constexpr double kDefaultCpuBudget = 0.01;
inline constexpr double kCpuCeiling = 0.1;

struct Demand {
  double cost_seconds = 0;    // of one read
  double wanted_seconds = 0;  // between reads
  bool vital = false;
  double longest_seconds = 30;  // between reads, to meet the budget
};

// The period for each demand. The costliest are slowed first, and cheap ones not at all.
//
// To meet the budget nothing is slowed so far that it goes blind: a vital demand not at all, any other to its
// longest period. Those limits give way only to the ceiling, which is kCpuCeiling or the budget, whichever is higher.
std::vector<double> plan_periods(std::span<const Demand> demands, double budget);

}  // namespace gpusleuth
