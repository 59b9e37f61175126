#include <random>

#include "base/strings/csv.hpp"
#include "fleet/jobs/job_part.hpp"
#include "fleet_support.hpp"
#include "formats/metrics/prometheus_reply.hpp"
#include "formats/settings/host_list.hpp"

namespace gpusleuth {
namespace {

using enum Signal;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Values one_works_harder(unsigned node, unsigned /*gpu*/, double /*second*/) {
  return node == 2 ? training() : held_back();
}

// The same work as the others', at a lower clock.
Values one_is_slow(unsigned node, unsigned /*gpu*/, double /*second*/) {
  return node == 2 ? training({{sm_clock, 1190}}) : held_back();
}

TEST(AcrossNodes, ALastingStragglerIsNamedAndItsLossIsCharged) {
  for (const bool watched : {false, true}) {
    EXPECT_THAT(MadeUpFleet().alarms(600, one_is_slow, watched), ElementsAre("n2 cause.straggler"));
  }
  const FleetReport report = MadeUpFleet().report(600, one_is_slow);
  EXPECT_EQ(report.report.hosts.front().facts.host, "n2");
  EXPECT_NEAR(report.cost.wasted / report.cost.spent, 1 - (0.58 / 0.88), 0.02);
  EXPECT_EQ(report.cost.costliest, FindingId::cause_straggler);
}

TEST(AcrossNodes, ANodeWithMoreWorkIsNamedButNotBlamed) {
  const Plot stage_at_power_limit = [](unsigned node, unsigned /*gpu*/, double /*second*/) {
    return node == 2 ? training({{sm_clock, 1600}, {power, 685}}) : with(held_back(), {{sm_clock, 1980}});
  };
  const Plot one_rank_evaluates = [](unsigned node, unsigned gpu, double second) {
    return std::fmod(second, 300) >= 120 || (node == 2 && gpu == 0) ? training() : spinning();
  };
  for (const Plot& plot : {Plot(one_works_harder), stage_at_power_limit, one_rank_evaluates}) {
    for (const bool watched : {false, true}) {
      const Report report = MadeUpFleet{.gpus = 4}.report(1700, plot, watched).report;
      EXPECT_EQ(report.hosts.front().verdict, Verdict::healthy);
      EXPECT_THAT(report.findings, testing::Contains(testing::Field(&Finding::summary,
                                                                    HasSubstr("uneven: the other nodes wait for n2"))));
    }
  }
}

TEST(AcrossNodes, NodesThatAreScrapedAtDifferentMomentsAreCompared) {
  const Plot each_minute = [](unsigned node, unsigned gpu, double second) {
    return static_cast<unsigned>(second) % 60 == node * 15 ? one_is_slow(node, gpu, second) : Values();
  };
  for (const bool watched : {false, true}) {
    EXPECT_THAT(MadeUpFleet{.step = 15}.alarms(1800, each_minute, watched), testing::Contains("n2 cause.straggler"));
  }
}

TEST(AcrossNodes, ARotatingStragglerBlamesNoNode) {
  const Plot in_turn = [](unsigned node, unsigned /*gpu*/, double second) {
    return node == static_cast<unsigned>(second / 60) % 4 ? training() : held_back();
  };
  for (const bool watched : {false, true}) {
    const FleetReport report = MadeUpFleet().report(900, in_turn, watched);
    ASSERT_EQ(report.report.findings.size(), 1U);
    EXPECT_THAT(report.report.findings[0].summary, HasSubstr("rotates: 4 nodes"));
    EXPECT_EQ(report.report.hosts.front().verdict, Verdict::healthy);
  }
}

TEST(AcrossNodes, NoStragglerWithoutGrounds) {
  EXPECT_THAT(MadeUpFleet{.nodes = 2}.alarms(
                  600, [](unsigned node, unsigned gpu, double at) { return one_works_harder(node + 1, gpu, at); }),
              IsEmpty())
      << "of two, either may be odd";
  EXPECT_THAT(MadeUpFleet{.nodes = 8}.alarms(600, [](unsigned node, unsigned /*gpu*/,
                                                     double /*at*/) { return node < 2 ? training() : held_back(); }),
              IsEmpty())
      << "a pipeline's stage";
  EXPECT_THAT(MadeUpFleet().alarms(900,
                                   [](unsigned node, unsigned gpu, double at) {
                                     return at > 300 && at < 420 ? one_works_harder(node, gpu, at) : training();
                                   }),
              IsEmpty())
      << "a brief spell";
  MadeUpFleet apart;
  apart.job = [](unsigned node, double /*second*/) { return fmt::format("serve/llm-{}", node); };
  EXPECT_THAT(apart.alarms(600, one_works_harder), IsEmpty()) << "the replicas of a StatefulSet";
}

TEST(AcrossNodes, ChanceDipsInSparseSamplesAreNoStraggler) {
  std::mt19937 noise(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  const Plot dips = [&](unsigned /*node*/, unsigned /*gpu*/, double /*second*/) {
    return training({{gpu_util, noise() % 12 == 0 ? 60 : 100}});
  };
  EXPECT_THAT((MadeUpFleet{.step = 60}.alarms(6 * 3600, dips)), IsEmpty());
}

Plot hanging(const Values& culprit, double until = INFINITY) {
  return [=](unsigned node, unsigned /*gpu*/, double second) {
    return second < 200 || second > until ? training() : (node == 1 ? culprit : spinning());
  };
}

TEST(AcrossNodes, TheNodeThatIsNotInTheCollectiveIsNamed) {
  for (const Values& culprit : {waiting(0), Values()}) {
    for (const bool watched : {false, true}) {
      EXPECT_THAT(MadeUpFleet().alarms(600, hanging(culprit), watched), ElementsAre("n1 cause.hang"));
    }
  }
  EXPECT_EQ(MadeUpFleet().report(900, hanging(waiting(0))).report.hosts.front().verdict, Verdict::critical);
  EXPECT_THAT((MadeUpFleet{.step = 60}.alarms(3600, hanging(Values()))), ElementsAre("n1 cause.hang"));
}

TEST(AcrossNodes, AHangOfAllOrACheckpointBlamesNoNode) {
  EXPECT_THAT(MadeUpFleet().alarms(600, hanging(spinning())), ElementsAre("job cause.hang"));
  EXPECT_THAT(MadeUpFleet().alarms(3000, hanging(waiting(0), 440)), IsEmpty());
  const Plot agent_away = [](unsigned node, unsigned /*gpu*/, double second) {
    return node == 1 && second > 200 ? Values() : (second < 900 ? training() : spinning());
  };
  EXPECT_THAT(MadeUpFleet().alarms(1300, agent_away), ElementsAre("job cause.hang"));
}

TEST(AcrossNodes, PodsAreOneJobOnlyUnderAnOperatorsNames) {
  for (const auto& [pod, job] : {std::pair("ml/gpt-worker-12", "ml/gpt"),
                                 {"ml/gpt-master-0", "ml/gpt"},
                                 {"ml/gpt-node-0-3-x7k2p", "ml/gpt-node-0"},
                                 {"ml/llm-3", "ml/llm-3"},
                                 {"ml/api-5d9c7b6f4-x7k2p", "ml/api-5d9c7b6f4-x7k2p"},
                                 {"ml/sweep-3-x7k2p", "ml/sweep-3-x7k2p"},
                                 {"job 7", "job 7"}}) {
    EXPECT_EQ(fleet::job_of({.workload = pod}), job);
  }
}

MadeUpFleet each_its_own_job() {
  MadeUpFleet fleet{.nodes = 6, .gpus = 4};
  fleet.job = [](unsigned node, double /*second*/) { return fmt::format("job {}", node); };
  return fleet;
}

Plot with_odd_node(const Settings& usual, const Settings& odd) {
  return [=](unsigned node, unsigned /*gpu*/, double /*second*/) {
    return node == 3 ? with(training(usual), odd) : training(usual);
  };
}

TEST(Outliers, ShowOnlyBesideTwins) {
  const MadeUpFleet fleet = each_its_own_job();
  EXPECT_THAT(fleet.alarms(120, with_odd_node({}, {{gpu_temp, 84}})), ElementsAre("n3 gpu.hot"));
  EXPECT_THAT(fleet.alarms(120, with_odd_node({{power, 400}}, {{sm_clock, 1300}})), ElementsAre("n3 gpu.low_clock"));
  EXPECT_THAT(fleet.alarms(120, with_odd_node({{pcie_width, 16}}, {{pcie_width, 8}})),
              ElementsAre("n3 pcie.width_degraded"));
  EXPECT_THAT(fleet.alarms(120, [](unsigned node, unsigned gpu,
                                   double /*at*/) { return node == 3 && gpu == 0 ? Values() : training(); }),
              ElementsAre("n3 gpu.missing"));
  EXPECT_THAT(MadeUpFleet().alarms(120, with_odd_node({}, {{sm_clock, 1400}})), ElementsAre("n3 gpu.low_clock"))
      << "at the limit, in one job";
}

TEST(Outliers, AreNotWhatOtherLoadOrOtherHardwareExplains) {
  const MadeUpFleet fleet = each_its_own_job();
  EXPECT_THAT(fleet.alarms(120, with_odd_node({{power, 350}, {gpu_temp, 48}}, {{power, 690}, {gpu_temp, 75}})),
              IsEmpty());
  EXPECT_THAT(fleet.alarms(120, with_odd_node({{power, 690}}, {{sm_clock, 1400}})), IsEmpty())
      << "heavier work at the limit";
  EXPECT_THAT(fleet.alarms(120, [](unsigned /*node*/, unsigned gpu,
                                   double /*at*/) { return training({{pcie_width, gpu == 3 ? 8 : 16}}); }),
              IsEmpty())
      << "a narrow slot on every board";
  EXPECT_THAT(fleet.alarms(120, [](unsigned node, unsigned gpu,
                                   double /*at*/) { return node == 3 && gpu > 1 ? Values() : training(); }),
              IsEmpty())
      << "a smaller node";
}

TEST(Outliers, SeveralWholeNodesThatDifferAlikeAreAnotherKindUnlessItIsExtreme) {
  const auto two_with = [](const Settings& odd) {
    return MadeUpFleet{.nodes = 6, .gpus = 4}.alarms(120, [=](unsigned node, unsigned /*gpu*/, double /*at*/) {
      return node < 2 ? training(odd) : training({{gpu_temp, 48}});
    });
  };
  EXPECT_THAT(two_with({{gpu_temp, 74}}), IsEmpty()) << "air beside liquid";
  EXPECT_THAT(two_with({{sm_clock, 1400}, {power, 490}}), IsEmpty()) << "a capped rack";
  EXPECT_THAT(two_with({{gpu_temp, 86}}), ElementsAre("n0 gpu.hot", "n1 gpu.hot"));
  EXPECT_THAT(two_with({{sm_clock, 900}, {power, 490}}), ElementsAre("n0 gpu.low_clock", "n1 gpu.low_clock"));
}

TEST(OverASpan, AGpuThatCameBackStaysCriticalAndIsSaidToBeBack) {
  const auto report_if_lost_until = [](double until) {
    const Plot plot = [=](unsigned /*node*/, unsigned gpu, double second) {
      return training({{last_xid, gpu == 0 && second > 600 && second < until ? 79 : 0}});
    };
    return MadeUpFleet{.nodes = 1, .step = 60}.report(7200, plot).report;
  };
  const Report back = report_if_lost_until(1800);
  const Report gone = report_if_lost_until(INFINITY);
  EXPECT_EQ(back.hosts.front().verdict, Verdict::critical);
  EXPECT_THAT(back.findings.at(0).summary, testing::HasSubstr("it has come back since"));
  EXPECT_EQ(gone.hosts.front().verdict, Verdict::critical);
  EXPECT_THAT(gone.findings.at(0).summary, testing::Not(testing::HasSubstr("come back")));
}

TEST(FleetCost, EndedJobsAreChargedOnceAndAllAreForecastAtTheMeanPace) {
  MadeUpFleet fleet{.nodes = 1, .gpus = 4, .step = 30};
  fleet.job = [](unsigned /*node*/, double second) { return fmt::format("job {}", static_cast<int>(second / 1800)); };
  const Cost cost =
      fleet.report(20 * 1800, [](unsigned /*node*/, unsigned /*gpu*/, double /*at*/) { return waiting(40); }).cost;
  EXPECT_NEAR(cost.gpu_hours, 40, 0.1);
  EXPECT_NEAR(cost.wasted, 40 * 3 * 0.6, 0.5);
  EXPECT_NEAR(cost.monthly_spent, 4 * 3 * 730, 10);
  ASSERT_EQ(cost.groups[0].size(), 20U);
  for (const CostRow& job : cost.groups[0]) {
    EXPECT_NEAR(job.gpu_hours, 2, 0.05);
    EXPECT_NEAR(job.monthly_spent, 4 * 3 * 730 / 20.0, 10);
  }
}

TEST(HostList, ExpandsRangesAndKeepsAddresses) {
  EXPECT_THAT(expand_host_list("r[1-2]n[09-10,3] # a comment\r\n[::1]:9400,b slots=8\n").value(),
              ElementsAre("r1n09", "r1n10", "r1n3", "r2n09", "r2n10", "r2n3", "[::1]:9400", "b"));
  EXPECT_THAT(expand_host_list("\"n[1-2]\";n3;\nn2\n,,\nn1\n").value(), ElementsAre("n1", "n2", "n3"));
  EXPECT_THAT(expand_host_list("sep=;\nNODELIST\nn1;\n").value(), ElementsAre("n1"));
  EXPECT_THAT(expand_host_list("n[8-1]").error().message, HasSubstr("not a range"));
  EXPECT_THAT(expand_host_list("n[0-4294967295]").error().message, HasSubstr("more than 200000"));
}

TEST(PrometheusFormats, LabelsStayTextAndWhatIsNoNumberIsLeftOut) {
  const auto reply =
      parse_prometheus_reply(
          R"({"status":"success","warnings":["w"],"data":{"result":[{"values":[[1,"NaN"],[2.5,"7"]],"metric":{"values":"a/b"}}]}})")
          .value();
  EXPECT_THAT(reply.warnings, ElementsAre("w"));
  EXPECT_THAT(reply.series.at(0).samples, ElementsAre(std::pair(2.5, 7.0)));
  EXPECT_EQ(reply.series[0].labels.first_of("none values"), "a/b");
  EXPECT_FALSE(parse_prometheus_reply("<html>"));

  std::vector<std::string> pods;
  read_scrape(
      "a{pod=\"x\\\"} 1\\\\\",b=\"\"} 2 17\na{pod=\"cut\na{pod=\"y\"} NaN\n",
      [](std::string_view /*name*/) { return true; },
      [&](const ScrapedSample& sample) {
        pods.push_back(fmt::format("{}={}", sample.labels.first_of("pod"), sample.value));
      });
  EXPECT_THAT(pods, ElementsAre("x\"} 1\\=2"));
}

TEST(Csv, ANameCannotBecomeAFormula) {
  EXPECT_EQ(csv_cell("=1+1"), "'=1+1");
  EXPECT_EQ(csv_cell(" @SUM(A1)"), " '@SUM(A1)");
  EXPECT_EQ(csv_cell("\t=1"), "?=1");
  EXPECT_EQ(csv_cell("a;=1,\"b\""), "\"a;'=1,\"\"b\"\"\"");
  EXPECT_EQ(csv_cell("gpu-7"), "gpu-7");
}

}  // namespace
}  // namespace gpusleuth
