#include <random>

#include "analysis/cost/cost_meter.hpp"
#include "fleet/fleet_diagnoser.hpp"
#include "outputs/cost/cost_report.hpp"
#include "table_support.hpp"

namespace gpusleuth {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pair;
using testing::UnorderedElementsAre;

constexpr int kBillStart = 1767225600;
constexpr double kMonthSeconds = Cost::kHoursPerMonth * 3600;

Cost cost_of_fleet(const ReadLog& log, bool is_watched = false) {
  fleet::FleetState seen(ReadLog::prices(), is_watched);
  fleet::FleetDiagnoser survey(seen);
  for (const Point& point : log.points) {
    survey.observe(point);
  }
  is_watched ? survey.close_period() : survey.finish();
  return fleet::report_on(seen).cost;
}

std::map<std::string, double> spent_by(const Cost& cost, size_t group) {
  std::map<std::string, double> spent;
  for (const CostRow& row : cost.groups.at(group)) {
    spent[row.name] = std::round(row.spent * 1e3) / 1e3;
  }
  return spent;
}

std::array<double, 5> figures_of(const CostRow& row) {
  return {row.gpu_hours, row.spent, row.free, row.wasted, row.monthly_spent};
}

void expect_rows_to_sum(const Cost& cost) {
  for (const std::vector<CostRow>& rows : cost.groups) {
    for (const size_t most : {size_t{1}, SIZE_MAX}) {
      CostRow sum;
      for (const CostRow& row : first_rows(rows, most)) {
        sum.add(row);
      }
      EXPECT_THAT(figures_of(sum), testing::Pointwise(DoubleNear(1e-3), figures_of(cost)));
    }
  }
}

// Two hosts with jobs that come and go, GPUs that are free or have no job's name, a gap, and a torn time.
std::string random_table(unsigned seed) {
  std::minstd_rand chance(seed);
  const unsigned step = std::array{10U, 30U, 600U}.at(chance() % 3);
  const auto gap_at = 2 + (chance() % 30);
  const auto torn_at = chance() % 40;
  std::string table = "timestamp,host,gpu,workload,user,DCGM_FI_DEV_GPU_UTIL,DCGM_FI_DEV_FB_USED\n";
  std::array<std::string, 4> states;
  for (unsigned tick = 0; tick < 40; ++tick) {
    for (unsigned gpu = 0; gpu < states.size(); ++gpu) {
      if (tick == 0 || chance() % 3 == 0) {
        const std::array<std::string, 4> choices{",,0,4", ",,70,9000", ",ann,0,9000",
                                                 fmt::format("job{},user{},40,9000", tick, gpu)};
        states.at(gpu) = choices.at(chance() % choices.size());
      }
      const int64_t time = kBillStart + (tick * step) + (tick >= gap_at ? 50000 : 0);
      table += fmt::format("{},n{},{},{}\n", time, gpu / 2, gpu % 2, states.at(gpu));
      table += tick == torn_at && gpu == 0 ? fmt::format("{},n0,0,,,0,4\n", seed % 2 == 0 ? 1082400 : 9767225600) : "";
    }
  }
  return table;
}

TEST(Bill, RowsSumToTheTotalOnWhichAnalyzeFleetAndAReplayAgree) {
  for (unsigned seed = 1; seed <= 20; ++seed) {
    SCOPED_TRACE(seed);
    const ReadLog log(random_table(seed));
    const Cost analysed = log.cost();
    const Cost of_fleet = cost_of_fleet(log);
    expect_rows_to_sum(analysed);
    expect_rows_to_sum(of_fleet);
    expect_rows_to_sum(cost_of_fleet(log, true));
    EXPECT_THAT(figures_of(of_fleet), testing::Pointwise(DoubleNear(1e-3), figures_of(analysed)));
    EXPECT_EQ(spent_by(of_fleet, 0), spent_by(analysed, 0));
    EXPECT_EQ(spent_by(of_fleet, 1), spent_by(analysed, 1));
    EXPECT_NEAR(analysed.monthly_spent, 4 * kMonthSeconds, 1);

    CostMeter meter(ReadLog::prices());
    for (const Point& point : log.points) {
      if (point.entity->host == "n0" && point.entity->name == "0") {
        meter.observe(point);
      }
    }
    const GpuSpending gpu = meter.of("0").value_or(GpuSpending());
    EXPECT_NEAR(4 * (gpu.working + gpu.wasted + gpu.free), analysed.spent, 1e-3);
  }
}

TEST(Bill, HasARowForFreeGpusAndForThoseWithoutAName) {
  std::string table = "timestamp,gpu,workload,user,DCGM_FI_DEV_GPU_UTIL,DCGM_FI_DEV_FB_USED\n";
  for (int second = 0; second <= 100; second += 10) {
    table += fmt::format("{0},0,train,ann,99,9000\n{0},1,,{1},99,9000\n{0},2,,,0,4\n", kBillStart + second,
                         second <= 30 ? "bo" : "cy");
  }
  const Cost cost = ReadLog(table).cost();
  EXPECT_THAT(spent_by(cost, 0), ElementsAre(Pair("(free)", 100), Pair("(no job)", 100), Pair("train", 100)));
  EXPECT_THAT(spent_by(cost, 1), ElementsAre(Pair("(free)", 100), Pair("ann", 100), Pair("bo", 30), Pair("cy", 70)));
  EXPECT_NEAR(cost.spent, 300, 1e-6);
  EXPECT_THAT(cost_basis(cost), HasSubstr("730 hours at the mean rate of the 100 s with readings"));
}

TEST(Bill, ASplitGpuCostsItsPriceOnce) {
  std::string table =
      "timestamp,gpu,GPU_I_ID,GPU_I_PROFILE,modelName,pod,DCGM_FI_PROF_GR_ENGINE_ACTIVE,"
      "DCGM_FI_DEV_FB_USED,DCGM_FI_DEV_POWER_USAGE\n";
  for (int second = 0; second <= 70; second += 10) {
    table += fmt::format("{0},0,1,3g.20gb,A100,a,0.9,9000,{1}\n{0},0,10,1g.5gb,A100,,0,6,{1}\n", kBillStart + second,
                         200 + second);
  }
  const ReadLog log(table);
  for (const Cost& cost : {log.cost(), cost_of_fleet(log)}) {
    EXPECT_THAT(spent_by(cost, 0), ElementsAre(Pair("(free)", 40), Pair("a", 30)));
    EXPECT_NEAR(cost.monthly_spent, kMonthSeconds, 1);
  }
}

TEST(Bill, HostsThatFollowEachOtherAreOneHostsPace) {
  std::string table = "timestamp,host,DCGM_FI_DEV_GPU_UTIL\n";
  for (int second = 0; second < 600; second += 10) {
    table += fmt::format("{},n{},99\n", kBillStart + second, second / 200);
  }
  EXPECT_NEAR(ReadLog(table).cost().monthly_spent, kMonthSeconds, 1);
}

TEST(Bill, AWatchKeepsTheCostOfForgottenJobsAndForecastsWithoutEarlierCosts) {
  fleet::FleetBill book(ReadLog::prices());
  std::vector<EntitySummary> gpus{{.entity = {EntityKind::gpu, "n1", "0", "", "old"}, .is_held = true}};
  book.add_earlier(gpus.front(), 1000, kBillStart);
  book.add_present(gpus, 100, kBillStart + 100);
  gpus.front().entity.workload = "new";
  gpus.front().entity.traits[traits::kTrouble] = "lost";
  book.add_present(gpus, 100, kBillStart + 200);
  book.forget_jobs_before(kBillStart + 150);
  const Cost cost = book.sum_up({});
  expect_rows_to_sum(cost);
  EXPECT_THAT(spent_by(cost, 0), UnorderedElementsAre(Pair("new", 100), Pair("(others)", 1100)));
  EXPECT_NEAR(cost.monthly_spent, kMonthSeconds, 1);
  EXPECT_NEAR(cost.monthly_wasted, kMonthSeconds / 2, 1);
}

TEST(SampleClock, CountsNoGapThoughItComesFirst) {
  const auto seconds_of = [](std::initializer_list<double> times) {
    analysis::SampleClock clock;
    double sum = 0;
    for (const double time : times) {
      sum += clock.advance(time);
    }
    return sum;
  };
  EXPECT_EQ(seconds_of({0, 1800, 1810, 1820}), 30);
  EXPECT_EQ(seconds_of({0, 1e8, 2e8, 2e8 + 10, 2e8 + 20}), 20);
  EXPECT_EQ(seconds_of({0, 10, 20, 1e9}), 30);
  EXPECT_EQ(seconds_of({0, 3600, 7200, 10800}), 10800);
}

}  // namespace
}  // namespace gpusleuth
