#include "agent/sampling/cpu_budget.hpp"

#include <algorithm>
#include <limits>

namespace gpusleuth {
namespace {

// Under the ceiling, an essential demand may use this many times the CPU of any other.
constexpr double kEssentialWeight = 4;
// Costs are averages of the recent past, so the plan leaves room for error.
constexpr double kHeadroom = 0.9;

// A demand while its period is being chosen. Times are in seconds.
struct Slowable {
  double cost;
  double period;
  double slowest;
  double weight;

  // The period at which it uses `allowance` times its weight, as a share of a core, within its bounds.
  [[nodiscard]] double period_at(double allowance) const {
    return std::max(period, std::min(cost / (allowance * weight), slowest));
  }
};

// Finds the largest allowance, from `least` up, at which all fit the target, and slows those that exceed it.
void slow_to_fit(std::vector<Slowable>& all, double target, double least) {
  const auto fits = [&](double allowance) {
    double usage = 0;
    for (const Slowable& one : all) {
      usage += one.cost / one.period_at(allowance);
    }
    return usage <= target;
  };
  double most = target;
  if (fits(most)) {
    least = most;
  }
  for (int step = 0; step < 20 && least < most; ++step) {
    const double middle = (least + most) / 2;
    if (fits(middle)) {
      least = middle;
    } else {
      most = middle;
    }
  }
  for (Slowable& one : all) {
    one.period = one.period_at(least);
  }
}

}  // namespace

std::vector<double> plan_periods(std::span<const Demand> demands, double budget) {
  std::vector<Slowable> all;
  all.reserve(demands.size());
  for (const Demand& demand : demands) {
    if (demand.is_essential) {
      all.push_back({demand.cost_seconds, demand.wanted_seconds, demand.wanted_seconds, kEssentialWeight});
    } else {
      all.push_back({demand.cost_seconds, demand.wanted_seconds, demand.longest_seconds, 1});
    }
  }
  // If the essential demands alone exceed the budget, starving the cheap ones as well would gain nothing.
  slow_to_fit(all, budget * kHeadroom, budget / 20);

  for (Slowable& one : all) {
    one.slowest = std::numeric_limits<double>::infinity();
  }
  const double ceiling = std::max(budget, kCpuCeiling) * kHeadroom;
  slow_to_fit(all, ceiling, ceiling / 1000);

  std::vector<double> periods(all.size());
  std::ranges::transform(all, periods.begin(), &Slowable::period);
  return periods;
}

}  // namespace gpusleuth
