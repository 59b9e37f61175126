#include "agent/sampling/cpu_budget.hpp"
#include "agent/settings.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

TEST(CpuBudget, SlowsNothingThatFits) {
  EXPECT_THAT(plan_periods(std::array{Demand{0.001, 1, true}, Demand{0.007, 1}, Demand{0, 0.1}}, 0.01),
              ElementsAre(1, 1, 0.1));
}

TEST(CpuBudget, SlowsTheCostliestAndSparesTheCheap) {
  EXPECT_THAT(plan_periods(std::array{Demand{0.002, 1, true}, Demand{0.0001, 1}, Demand{0.069, 1}}, 0.01),
              ElementsAre(1, 1, DoubleNear(10, 0.01)));
}

TEST(CpuBudget, GoesOverTheBudgetBeforeGoingBlind) {
  EXPECT_THAT(plan_periods(std::array{Demand{0.002, 0.1, true}, Demand{0.00002, 0.1}, Demand{0.3, 1}}, 0.01),
              ElementsAre(0.1, 0.1, 30));
}

TEST(CpuBudget, OnlyTheUserCanLiftTheCeiling) {
  const std::array demands{Demand{0.18, 1, true}};
  EXPECT_THAT(plan_periods(demands, 0.01), ElementsAre(DoubleNear(2, 0.01)));
  EXPECT_THAT(plan_periods(demands, 0.3), ElementsAre(1));
}

TEST(CpuBudget, SlowsNothingBeyondItsLongestPeriod) {
  EXPECT_THAT(plan_periods(std::array{Demand{0.02, 1, false, 1}, Demand{0.01, 1, false, 2}, Demand{0.04, 1}}, 0.01),
              ElementsAre(1, 2, 30));
}

TEST(SamplingSettings, ALongIntervalDoesNotSlowTheSampling) {
  EXPECT_EQ(SamplingSettings{.interval = 30s}.tick(), 1s);
  EXPECT_EQ(SamplingSettings{.interval = 1500ms}.tick(), 750ms);
  EXPECT_EQ(SamplingSettings{.interval = 100ms}.tick(), 100ms);
}

TEST(SamplingSettings, AHangShowsWithinTwoIntervals) {
  for (const Duration interval : {500ms, 600ms, 1000ms, 1500ms, 5000ms, 30000ms}) {
    const SamplingSettings settings{.interval = interval};
    EXPECT_LE(settings.tick() + settings.effective_hang_timeout(), 2 * interval);
  }
}

}  // namespace
}  // namespace gpusleuth
