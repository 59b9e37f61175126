// How a job starts, stands still and ends.

#include "analyser_support.hpp"
#include "analysis/causes/cause_tree.hpp"
#include "outputs/analysis/analysis_report.hpp"

namespace gpusleuth {
namespace {

using enum Signal;
using testing::ElementsAre;
using testing::IsEmpty;

// A job of one thread that never rests.
Values on_host(const Values& gpu = {}, const Settings& changes = {}) {
  return with(with(gpu, {{job_cores, 1}, {job_allowed_cores, 16}, {job_busiest_thread, 1}, {job_memory, 2000}}),
              changes);
}

Values asleep(const Values& gpu = {}) { return on_host(gpu, {{job_cores, 0}, {job_busiest_thread, 0}}); }

// Ten steps a second.
auto stepping(const Values& values, double first = 1) {
  return [=](unsigned /*gpu*/, double at) { return with(values, {{steps, first + (10 * at)}}); };
}

// Imports, then builds its model on the GPU.
Scene started() {
  Scene scene;
  scene.play(4, on_host()).play(6, on_host(waiting(0, {{fb_used, 1500}})));
  return scene;
}

Scene& ended(Scene& scene, int status) { return scene.play(1, with({}, {{exit_status, status}})); }

TEST(JobEnd, ABadStatusOrASignalIsAFailure) {
  const auto report = [](int status) { return ended(Scene().play(100, on_host(training())), status).analysis(); };
  EXPECT_EQ(report(0).report.verdict, Verdict::healthy);
  EXPECT_EQ(report(9).headline, "the job failed with exit status 9");
  EXPECT_EQ(report(9).exit_status, 9);
  const Finding killed = report(137).report.findings.at(0);
  EXPECT_EQ(killed.id, FindingId::job_failed);
  EXPECT_THAT(killed.evidence.at(0).text, HasSubstr("137, which stands for SIGKILL"));
  EXPECT_THAT(killed.action, HasSubstr("out of memory"));
}

TEST(JobEnd, AnEarlyFailureGetsNoAdviceOnSpeedAndALateOneDoes) {
  EXPECT_THAT(ended(Scene(0).play(5, on_host()), 1).analysis().causes, IsEmpty());
  EXPECT_THAT(ended(started().play(100, on_host(waiting(0))), 1).analysis().causes, IsEmpty());
  const Analysis early = ended(started().play(15, on_host(waiting(30))), 1).analysis();
  EXPECT_THAT(early.causes, IsEmpty());
  EXPECT_EQ(early.cost.value_or(Cost()).wasted, 0);
  EXPECT_THAT(ended(started().play(100, on_host(waiting(30))), 130).alarms(),
              ElementsAre("cause.cpu_bound", "job.failed"));
  EXPECT_THAT(ended(Scene(0).play(20, on_host({}, {{job_limit_hits, 500}, {job_major_faults, 400}})), 137).alarms(),
              ElementsAre("cause.memory_pressure", "job.failed"));
}

TEST(JobStart, AndEndAreNoCauseWhereverTheyFallInAWindow) {
  for (int imports = 1; imports <= 5; ++imports) {
    for (int work = 6; work <= 10; ++work) {
      Scene scene = started();
      scene.play(imports, on_host(waiting(0, {{fb_used, 1500}}))).play(work, on_host(training()));
      const Analysis analysis = ended(scene.play(3, on_host(waiting(0))), 0).analysis();
      EXPECT_NE(analysis.report.verdict, Verdict::warning) << imports << " " << work;
      EXPECT_EQ(analysis.cost.value_or(Cost()).wasted, 0) << imports << " " << work;
    }
  }
}

TEST(JobStart, AloneIsNotJudged) {
  const Analysis analysis = ended(started().play(2, on_host(training())), 0).analysis();
  EXPECT_EQ(analysis.report.verdict, Verdict::unknown);
  EXPECT_THAT(analysis.notes, ElementsAre(HasSubstr("only the job's start")));
}

TEST(JobStart, LastsUntilTheFirstStep) {
  EXPECT_THAT(started().play(40, on_host(waiting(30))).play(20, stepping(on_host(training()))).alarms(), IsEmpty());
  EXPECT_THAT(started().play(40, on_host(waiting(30))).play(20, on_host(training())).alarms(),
              ElementsAre("cause.cpu_bound"));
  EXPECT_THAT(Scene(0).play(20, on_host()).play(10, stepping(asleep())).alarms(), IsEmpty());
}

TEST(JobStart, IsNotSoughtInASampleOfARunningJob) {
  for (int burst = 0; burst < 8; ++burst) {
    const auto script = [=](unsigned /*gpu*/, double at) { return waiting(at == burst ? 88 : 0); };
    EXPECT_NEAR(Scene(1, "").play(8, script).analysis().utilization, 11, 2) << burst;
  }
}

TEST(Standstill, AfterSteadyStepsIsNotHealthyAndGetsNoTuningAdvice) {
  const auto after = [](unsigned gpus, const Values& still) {
    const Values works = gpus > 0 ? on_host(training()) : asleep();
    const Analysis analysis = Scene(gpus).play(30, stepping(works)).play(100, still).analysis();
    EXPECT_NEAR(analysis.steps_per_second, 290.0 / 129, 0.01);
    EXPECT_THAT(analysis_as_text(analysis, {}), Not(testing::ContainsRegex("num_workers|overlap|Give the GPU back")));
    return analysis.headline;
  };
  EXPECT_THAT(after(1, on_host(spinning())), HasSubstr("hangs"));
  for (const Values& still : {asleep(waiting(0)), on_host(waiting(0))}) {
    EXPECT_EQ(Scene().play(30, stepping(on_host(training()))).play(100, still).alarms().count("job.failed"), 1U);
    (void)after(1, still);
  }
  EXPECT_THAT(after(0, asleep()), HasSubstr("no step for 100 s"));
  EXPECT_THAT(after(0, on_host()), HasSubstr("no step for 100 s"));
}

TEST(Standstill, OfOneHostIsReportedWhateverItsNameThoughAnotherHangs) {
  for (const std::string host : {"a", "z"}) {
    Scene scene;
    scene.job.host = host;
    scene.play(60, stepping(asleep(training()))).play(200, asleep(spinning()));
    EXPECT_THAT(scene.alarms(), testing::IsSupersetOf({"cause.hang", "job.failed"})) << host;
  }
}

TEST(Standstill, IsNotACheckpointAnEvaluationOrACompilation) {
  const auto during = [](const std::function<Values(unsigned, double)>& script) {
    return Scene(2).play(1000, stepping(on_host(training()))).play(100, script).alarms();
  };
  EXPECT_THAT(during([](unsigned gpu, double) {
                return on_host(gpu == 0 ? waiting(0) : spinning(), {{job_write_bytes, 5e8}});
              }),
              IsEmpty());
  EXPECT_THAT(during([](unsigned gpu, double) { return on_host(gpu == 0 ? training() : spinning()); }), IsEmpty());
  EXPECT_THAT(during([](unsigned, double at) { return on_host(waiting(0), {{job_memory, 2000 + (2 * at)}}); }),
              IsEmpty());
  EXPECT_THAT(during([](unsigned, double) { return on_host(); }), IsEmpty()) << "the GPUs' readings are missing";
  EXPECT_THAT(ended(Scene().play(1000, stepping(on_host(training()))).play(100, on_host(waiting(0))), 0).alarms(),
              IsEmpty());
  Scene paused_before;
  paused_before.play(500, stepping(on_host(training()))).play(80, asleep(waiting(0)));
  EXPECT_THAT(paused_before.play(500, stepping(on_host(training()), 5001)).play(100, asleep(waiting(0))).alarms(),
              IsEmpty());
}

TEST(Standstill, ThatEndsInAFailureIsAHangThoughTheRanksShutDownFirst) {
  Scene scene;
  scene.play(60, on_host(training())).play(30, on_host(spinning())).play(8, on_host(waiting(0), {{job_memory, 200}}));
  EXPECT_THAT(ended(scene, 1).alarms(), ElementsAre("cause.hang", "job.failed"));
}

TEST(MissingGpuReadings, AreNotAHostWithoutGpus) {
  EXPECT_THAT(Scene().play(20, on_host()).play(1, on_host(training())).play(20, on_host()).analysis().causes,
              IsEmpty());
  EXPECT_THAT(Scene(0).play(40, on_host()).alarms(), ElementsAre("cause.cpu_bound"));
  const Analysis damaged = Scene(0, "", {.input_is_incomplete = true}).play(40, on_host()).analysis();
  EXPECT_THAT(damaged.causes, IsEmpty());
  EXPECT_THAT(damaged.notes, ElementsAre(HasSubstr("could not be read")));
}

TEST(Utilisation, IsTakenFromTheEnginesActivityThoughThatIsReadRarely) {
  const auto script = [](unsigned /*gpu*/, double at) {
    return std::fmod(at, 12) == 0 ? training({{graphics_active, 0.5}}) : with({}, {{gpu_util, 98}});
  };
  const Analysis analysis = Scene().play(120, script).analysis();
  EXPECT_NEAR(analysis.utilization, 50, 1e-3);
  const Cost cost = analysis.cost.value_or(Cost());
  EXPECT_NEAR(cost.wasted / cost.spent, 0.5, 1e-3);
  EXPECT_NEAR(Scene().play(60, training({{graphics_active, 0}})).analysis().utilization, 100, 1e-3);
}

TEST(Causes, Fp32IsAWarningForAJobThatMultipliesMatrices) {
  const Values fp32 = training({{fp32_active, 0.65}, {tensor_active, 0}});
  EXPECT_THAT(Scene().play(60, with(fp32, {{tensor_active, 0.08}})).alarms(), ElementsAre("cause.tensor_unused"));
  Scene scene;
  EXPECT_THAT(scene.play(60, on_host(fp32)).alarms(), IsEmpty());
  scene.job.traits = {{traits::kFramework, "pytorch"}};
  EXPECT_THAT(scene.play(60, on_host(fp32)).alarms(), ElementsAre("cause.tensor_unused"));
}

TEST(Causes, SlowCopiesMustExplainTheWaitAndKeepAThreadBusy) {
  const auto alarms = [](double bytes, double thread) {
    return Scene().play(60, on_host(waiting(22, {{pcie_rx_bytes, bytes}}), {{job_busiest_thread, thread}})).alarms();
  };
  EXPECT_THAT(alarms(6.5e9, 0.95), ElementsAre("cause.transfer_bound"));
  EXPECT_THAT(alarms(2.5e9, 0.95), ElementsAre("cause.cpu_bound"));
  EXPECT_THAT(alarms(6.5e9, 0.2), ElementsAre("cause.starved"));
}

TEST(Causes, AThreadsSpinningForTheGpuIsNotItsWork) {
  EXPECT_THAT(Scene().play(60, on_host(waiting(75), {{job_busiest_thread, 0.91}})).alarms(),
              ElementsAre("cause.starved"));
}

TEST(SavedPaths, OfVersion1LeadToTheSameEnds) {
  const auto end_of = [](std::string_view answers) {
    const auto path = analysis::restore_path(answers, 1);
    return path && analysis::restore_path(path->answers, 2) ? path->leaf->name : "none";
  };
  EXPECT_EQ(end_of("n?ynnnnn"), "compute");
  EXPECT_EQ(end_of("n?ynnnnyn"), "tensor_unused");
  EXPECT_EQ(end_of("n?nnnnnnnnny"), "thread");
  EXPECT_EQ(end_of("n?nnnnnnnnnnn"), "starved");
  EXPECT_EQ(end_of("n?ynnnn"), "none");
  EXPECT_EQ(end_of("n?ynnnnnn"), "none");
}

}  // namespace
}  // namespace gpusleuth
