// The Diagnoser's own work: doctor's rules on readings over time, episodes, and the word of a node's agent.

#include "analyser_support.hpp"
#include "diagnosis/episode_log.hpp"
#include "model/findings/finding_json.hpp"
#include "model/findings/named_finding.hpp"

namespace gpusleuth {
namespace {

using enum Signal;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr double kStart = Scene::kStart;

// One GPU, read every 5 s. Its power never repeats unless `stands_still`.
class OneGpu {
 public:
  explicit OneGpu(std::optional<double> horizon = {}) : diagnoser({.source = "test", .horizon = horizon}) {}

  OneGpu& play(int seconds, const Settings& changes = {}, bool stands_still = false) {
    for (const int end = second_ + seconds; second_ < end; second_ += 5) {
      Values values = with(training({{last_xid, 0}, {pcie_max_gen, 5}, {pcie_gen, 5}}), changes);
      values[power] += stands_still ? 0 : second_ % 7;
      diagnoser.observe({kStart + second_, gpu, values});
    }
    return *this;
  }

  std::vector<Finding> faults() {
    diagnoser.finish();
    std::vector<Finding> findings = diagnoser.conclude().report.findings;
    std::erase_if(findings,
                  [](const Finding& f) { return f.is_cause() || f.is_about_job() || f.severity == Severity::info; });
    return findings;
  }

  EntityPointer gpu =
      std::make_shared<const Entity>(Entity{EntityKind::gpu, "n1", "0", "NVIDIA H100 80GB HBM3", "train"});
  Diagnoser diagnoser;

 private:
  int second_ = 0;
};

using Span = std::tuple<double, double, bool>;

std::vector<Span> spans_of(const Finding& finding) {
  std::vector<Span> spans;
  spans.reserve(finding.episodes.size());
  for (const Episode& episode : finding.episodes) {
    spans.emplace_back(episode.start - kStart, episode.end - kStart, episode.holds);
  }
  return spans;
}

TEST(Diagnoser, ABlipIsNoFaultAndEachLastingSpellIsAnEpisode) {
  const Settings hot{{gpu_temp, 92}};
  EXPECT_THAT(OneGpu().play(60).play(10, hot).play(60).faults(), IsEmpty());
  EXPECT_THAT(OneGpu().play(10, hot).play(60).faults(), IsEmpty());
  const auto found = OneGpu().play(60).play(30, hot).play(5).play(30, hot).play(60).play(20, hot).faults();
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].id, FindingId::gpu_hot);
  EXPECT_THAT(spans_of(found[0]), ElementsAre(Span(60, 120, false), Span(185, 200, true)));
}

TEST(Diagnoser, ALinkThatWasReadWhileIdleIsNotSlowUnderLoad) {
  OneGpu one;
  one.play(60, {{gpu_util, 0}, {pcie_gen, 1}}).play(30, {{pcie_gen, kUnknown}}).play(30);
  EXPECT_THAT(one.faults(), IsEmpty());
  EXPECT_EQ(one.play(30, {{pcie_gen, 3}}).faults().at(0).id, FindingId::pcie_speed_degraded);
}

TEST(Diagnoser, ALimitThatIsReadOnceHolds) {
  EXPECT_THAT(OneGpu().play(5, {{gpu_max_temp, 93}}).play(600, {{gpu_temp, 91}}).faults(), IsEmpty());
}

TEST(Diagnoser, AnErrorCounterIsJudgedByItsGrowthOnceThatIsKnown) {
  const Settings old_errors{{pcie_replays, 50000}};
  EXPECT_EQ(OneGpu().play(10, old_errors).faults().at(0).id, FindingId::pcie_replays) << "as a scrape is";
  EXPECT_THAT(OneGpu().play(300, old_errors).faults(), IsEmpty());
  EXPECT_THAT(OneGpu().play(300, old_errors).play(5, {{pcie_replays, 51000}}).faults().at(0).summary,
              HasSubstr("grew by 1000"));
  EXPECT_THAT(OneGpu().play(300, old_errors).play(300, {{pcie_replays, 0}}).faults(), IsEmpty()) << "it was cleared";
}

TEST(Diagnoser, AFaultThatHasPassedAsksForNoResetAndAWatchedNodeForgetsIt) {
  const Settings pending{{remap_pending, 1}};
  EXPECT_EQ(OneGpu().play(60, pending).faults().at(0).remedy, Remedy::reset_gpu);
  EXPECT_EQ(OneGpu().play(60, pending).play(60, {{remap_pending, 0}}).faults().at(0).remedy, Remedy::watch);
  EXPECT_THAT(OneGpu(kWatchHorizon).play(60, pending).play(60, {{remap_pending, 0}}).faults(), IsEmpty());
}

TEST(Diagnoser, EveryDeathIsAnEpisodeAndWasteAndNoEffectComesBeforeIt) {
  OneGpu one;
  // The readings stand still a sample before the gauge shows why.
  one.play(600).play(5, {}, true).play(595, {{last_xid, 79}}, true).play(600);
  EXPECT_EQ(one.diagnoser.down_reason(*one.gpu), "");
  EXPECT_THAT(one.faults().at(0).summary, HasSubstr("it has come back since"));
  const auto found = one.play(600, {{last_xid, 79}}, true).faults();
  EXPECT_EQ(one.diagnoser.down_reason(*one.gpu), "lost");
  ASSERT_EQ(found.size(), 3U);
  EXPECT_EQ(found[0].full_id(), "gpu.xid:79");
  EXPECT_EQ(found[0].remedy, Remedy::reboot);
  for (const Finding& finding : found) {
    EXPECT_EQ(finding.first->time, kStart + 605) << finding.key;
    ASSERT_EQ(finding.episodes.size(), 2U) << finding.key;
    EXPECT_GE(finding.episodes[0].start, found[0].episodes[0].start);
    EXPECT_GE(finding.episodes[1].start, found[0].episodes[1].start);
  }
  const Cost cost = one.diagnoser.conclude().cost.value();
  EXPECT_NEAR(cost.wasted_gpu_hours / cost.gpu_hours, 0.5, 0.01);
}

TEST(Diagnoser, ADeadGpuWhoseSeriesVanishIsStillWaste) {
  OneGpu one;
  const auto other = std::make_shared<const Entity>(Entity{EntityKind::gpu, "n1", "1", one.gpu->model, "other"});
  for (int second = 0; second <= 1200; second += 5) {
    if (second <= 600) {
      one.play(5, {{last_xid, second == 600 ? 79 : 0}});
    }
    one.diagnoser.observe({kStart + second, other, training({{power, 600 + (second % 7)}})});
  }
  one.diagnoser.finish();
  EXPECT_NEAR(one.diagnoser.conclude().cost.value().wasted_gpu_hours * 3600, 600, 15);
}

TEST(Diagnoser, AFreezeLongBeforeAnXidIsNotItsEffect) {
  const auto found = OneGpu().play(600).play(3600, {}, true).play(600).play(300, {{last_xid, 79}}, true).faults();
  const auto frozen = std::ranges::find(found, FindingId::gpu_frozen, &Finding::id);
  ASSERT_NE(frozen, found.end());
  EXPECT_EQ(frozen->caused_by, "");
}

TEST(Diagnoser, AFaultInTheLogAndInTheReadingsIsToldOnce) {
  OneGpu one;
  one.play(60, {{remap_failed, 1}});
  Facts facts{.host = "n1", .gpus = {{.index = 0, .pci = PciAddress::parse("0000:3b:00.0")}}};
  facts.gpus[0].set(Field::remap_failed, 1, {"paste", 7, "Remapping Failure Occurred : Yes"});
  one.diagnoser.set_facts(facts);
  const auto found = one.faults();
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].evidence.size(), 2U);
}

TEST(Diagnoser, TheAgentsWordIsFinalOnThePresentButNotOnThePast) {
  OneGpu one;
  one.play(60, {{gpu_temp, 95}}).play(60, {{pcie_width, 8}, {pcie_max_width, 16}});
  EXPECT_EQ(one.faults().size(), 2U);
  one.diagnoser.set_agent_report("n1", AgentReport{{finding_named("rdma.port_down", Severity::critical, "other", {})}});
  const auto found = one.faults();
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].key, "n1/rdma.port_down@host");
  EXPECT_EQ(found[1].id, FindingId::gpu_hot);
}

TEST(Diagnoser, ItRemembersAHostsGpusThroughASilenceAndASave) {
  OneGpu one(kWatchHorizon);
  one.play(60).diagnoser.set_listed_gpus("n1", kStart + 60, {"0", "0.1"});
  EXPECT_THAT(one.faults(), IsEmpty());
  one.diagnoser.forget_readings();
  OneGpu later(kWatchHorizon);
  ASSERT_TRUE(later.diagnoser.load(one.diagnoser.save()));
  later.diagnoser.set_listed_gpus("n1", kStart + 7200, {});
  EXPECT_EQ(later.faults().at(0).summary, "it had 1 GPU, and now lists 0");
}

TEST(Diagnoser, ItsEpisodesOutlastASave) {
  OneGpu one;
  one.play(60, {{gpu_temp, 95}, {ecc_dbe_volatile, 2}, {last_xid, 48}}).play(60).play(5, {{clock_events, 32}});
  OneGpu restored;
  ASSERT_TRUE(restored.diagnoser.load(one.diagnoser.save()));
  EXPECT_EQ(one.faults().size(), 3U);
  EXPECT_EQ(write_findings(restored.faults()), write_findings(one.faults()));
  EXPECT_EQ(write_findings(read_findings(write_findings(one.faults())).value()), write_findings(one.faults()));
}

std::vector<Span> spans_of(std::span<const EpisodeRecord> marks) {
  std::vector<Span> spans;
  spans.reserve(marks.size());
  for (const EpisodeRecord& mark : marks) {
    spans.emplace_back(mark.episode.start, mark.episode.end, mark.episode.holds);
  }
  return spans;
}

TEST(EpisodeLog, MarksEachSpellOfAFinding) {
  EpisodeLog log;
  const std::array hot{Finding{.severity = Severity::warning, .key = "hot", .first = Moment{5.0}}};
  EXPECT_EQ(log.update(hot, 10, false).size(), 1U);
  EXPECT_THAT(log.update(hot, 20, false), IsEmpty()) << "nothing need be written so soon";
  EXPECT_THAT(spans_of(log.update({}, 30, false)), ElementsAre(Span(5, 20, false)));
  log.update(hot, 40, false);
  EXPECT_THAT(spans_of(log.marks()), ElementsAre(Span(5, 20, false), Span(40, 40, true)));
  log.update(hot, 35, false);
  EXPECT_EQ(log.marks().back().episode.start, 35) << "after the clock was set back, it must not start after its end";
}

TEST(EpisodeLog, AnEpisodeGoesOnAfterARestartOnlyIfItsFindingDoes) {
  const Finding hot{.severity = Severity::warning, .key = "hot"};
  const Finding lost{.severity = Severity::critical, .key = "lost"};
  EpisodeLog log;
  log.restore({{hot, {1, 2, false}}, {lost, {3, 10, true}}, {hot, {4, 10, true}}});
  log.update(std::array{hot}, 50, false);
  EXPECT_THAT(spans_of(log.marks()), ElementsAre(Span(1, 2, false), Span(3, 10, false), Span(4, 50, true)));
}

}  // namespace
}  // namespace gpusleuth
