#include "analyser_support.hpp"
#include "diagnosis/profile_merge.hpp"
#include "outputs/analysis/analysis_report.hpp"
#include "property.hpp"

namespace gpusleuth {
namespace {

using enum Signal;
using testing::ElementsAre;
using testing::IsEmpty;

struct Pair {
  std::string_view cause;
  Values fires;
  Values look_alike;
  std::string_view instead;
};

std::vector<Pair> pairs() {
  const Values job = waiting(30, {{job_cores, 1.5},
                                  {job_allowed_cores, 64},
                                  {job_busiest_thread, 0.4},
                                  {job_io_wait, 0},
                                  {job_major_faults, 0},
                                  {job_limit_hits, 0},
                                  {cpu_busy, 0.03}});
  const Values plain = with({}, {{gpu_util, 100}, {memory_util, 95}, {power, 390}, {gpu_temp, 60}});
  return {
      {"compute_bound", training(), plain, "busy"},
      {"compute_bound", training({{sm_active, kUnknown}}), training({{sm_active, kUnknown}, {tensor_active, 0.1}}),
       "busy"},
      {"busy", plain, with(plain, {{gpu_util, 40}}), "starved"},
      {"memory_bound", training({{sm_active, 0.6}, {dram_active, 0.85}, {tensor_active, 0.04}}),
       training({{dram_active, 0.65}}), "compute_bound"},
      {"underfilled", training({{sm_active, 0.2}, {tensor_active, 0.05}}),
       training({{sm_active, 0.2}, {nvlink_tx_bytes, 5e10}}), "comm_bound"},
      {"underfilled", training({{sm_active, 0.55}, {tensor_active, 0.03}}), training({{sm_active, 0.55}}),
       "compute_bound"},
      {"comm_bound", training({{sm_active, 0.4}, {rdma_bytes, 4e10}}), training({{nvlink_tx_bytes, 5e10}}),
       "compute_bound"},
      {"comm_bound", training({{sm_active, 0.2}, {rdma_bytes, 2e9}, {rdma_paused, 0.6}}),
       training({{sm_active, 0.2}, {rdma_bytes, 1e5}, {rdma_paused, 0.6}}), "underfilled"},
      {"tensor_unused", training({{tensor_active, 0}, {fp32_active, 0.7}}),
       training({{tensor_active, 0}, {fp64_active, 0.7}}), "compute_bound"},
      {"transfer_bound", waiting(30, {{pcie_rx_bytes, 4e10}}), waiting(30, {{pcie_rx_bytes, 1.7e12}}), "starved"},
      {"transfer_bound", waiting(30, {{pcie_rx_bytes, 3e9}, {pcie_gen, 3}, {pcie_width, 4}}),
       waiting(30, {{pcie_rx_bytes, 3e9}}), "starved"},
      {"starved", job, with(job, {{gpu_util, 0}}), "idle"},
      {"idle", waiting(0), waiting(12), "starved"},
      {"cpu_bound", with(job, {{job_busiest_thread, 0.99}}), training({{job_busiest_thread, 1}, {job_cores, 1}}),
       "compute_bound"},
      {"cpu_bound", with(job, {{job_throttled, 0.9}}), with(job, {{job_throttled, 0.05}}), "starved"},
      {"cpu_bound", waiting(30, {{cpu_busy, 0.97}}), with(job, {{cpu_busy, 0.97}, {job_cores, 0.1}}), "starved"},
      {"storage_bound", with(job, {{job_io_wait, 0.8}}), with(job, {{cpu_iowait, 0.4}, {io_pressure, 0.9}}), "starved"},
      {"storage_bound", waiting(30, {{disk_busy, 1}, {disk_latency, 45}}),
       waiting(30, {{disk_busy, 1}, {disk_latency, 0.1}, {disk_queue, 30}}), "starved"},
      {"storage_bound", waiting(30, {{disk_busy, 0.045}, {io_pressure, 0.7}}),
       training({{io_pressure, 0.7}, {cpu_iowait, 0.3}}), "compute_bound"},
      {"storage_bound", waiting(30, {{disk_busy, 1}, {disk_queue, 12}}),
       waiting(30, {{disk_busy, 0.01}, {disk_latency, 300}}), "starved"},
      {"network_bound", waiting(30, {{network_load, 0.93}}), waiting(30, {{network_load, 0.4}}), "starved"},
      {"memory_pressure", with(job, {{job_io_wait, 0.8}, {job_limit_hits, 500}, {job_major_faults, 400}}),
       with(job, {{job_io_wait, 0.8}, {job_limit_hits, 500}}), "storage_bound"},
      {"memory_pressure", waiting(30, {{memory_pressure, 0.4}}), with(job, {{memory_pressure, 0.4}}), "starved"},
      {"throttled", training({{clock_events, 0x20}, {sm_clock, 900}}), training({{clock_events, 4}, {sm_clock, 900}}),
       "compute_bound"},
      {"throttled", training({{clock_events, 0x88}}), waiting(0, {{clock_events, 0x20}}), "idle"},
  };
}

std::string main_cause(const Analysis& analysis) {
  return analysis.causes.empty() ? "none" : std::string(info(analysis.causes[0].id).name.substr(6));
}

TEST(Causes, EachFiresAndItsNearestLookAlikeDoesNot) {
  for (const Pair& pair : pairs()) {
    const Analysis analysis = Scene().play(100, pair.fires).analysis();
    EXPECT_EQ(main_cause(analysis), pair.cause);
    EXPECT_EQ(main_cause(Scene().play(100, pair.look_alike).analysis()), pair.instead) << pair.cause;
    EXPECT_NEAR(analysis.causes.at(0).share, 1, 1e-9);
    EXPECT_FALSE(analysis.causes[0].path.empty() || analysis.report.findings.at(0).evidence.empty()) << pair.cause;
    EXPECT_EQ(analysis.report.verdict == Verdict::healthy, is_one_of(pair.cause, "compute_bound busy tensor_unused"))
        << pair.cause;
  }
}

TEST(Causes, AmdIsThrottledByItsTimeSpentSo) {
  const auto script = [](double share) {
    return [share](unsigned, double at) {
      return with({}, {{gpu_util, 100}, {thermal_violation, 5e12 + (share * at * 1e9)}});
    };
  };
  EXPECT_THAT(Scene().play(60, script(0.9)).alarms(), ElementsAre("cause.throttled@0"));
  EXPECT_THAT(Scene().play(60, script(0)).alarms(), IsEmpty());
}

TEST(Causes, ShareTheTimeAndBoundTheGain) {
  const Analysis analysis = Scene(2).play(150, training()).play(50, waiting(20, {{cpu_iowait, 0.4}})).analysis();
  ASSERT_EQ(analysis.causes.size(), 2U);
  EXPECT_NEAR(analysis.causes[0].share, 0.75, 0.01);
  EXPECT_NEAR(analysis.causes[1].lost, 0.2, 0.01);
  EXPECT_NEAR(analysis.causes[1].gain(), 1.25, 0.01);
  EXPECT_THAT(squeeze(analysis_as_text(analysis, {.width = 999})),
              HasSubstr("At most 1.3 times as fast: an upper bound"));
}

TEST(Causes, AHostIsJudgedAlone) {
  EXPECT_THAT(Scene(0).play(30, with({}, {{cpu_busy, 0.2}, {cpu_iowait, 0.3}})).alarms(),
              ElementsAre("cause.storage_bound"));
  const Analysis quiet = Scene(0).play(30, with({}, {{cpu_busy, 0.2}, {cpu_iowait, 0.01}})).analysis();
  EXPECT_EQ(quiet.report.verdict, Verdict::healthy);
  EXPECT_THAT(quiet.to_record, ElementsAre(HasSubstr("the GPUs")));
  // A lone sample says what a scrape says of the GPU, and nothing of the job.
  const Analysis lone = Scene().play(1, training()).analysis();
  EXPECT_EQ(lone.headline, "no fault in what was checked");
  EXPECT_THAT(lone.report.layer_results[Layer::app].checked, IsEmpty());
}

TEST(Causes, WarmUpEvaluationAndCheckpointsRaiseNoAlarm) {
  Scene scene(4);
  scene.play(200, waiting(0, {{cpu_iowait, 0.3}})).play(60, waiting(60));
  for (int epoch = 0; epoch < 4; ++epoch) {
    scene.play(2400, training()).play(420, training({{sm_active, 0.6}, {tensor_active, 0.3}}));
    scene.play(200, [](unsigned gpu, double) { return gpu == 0 ? waiting(0, {{cpu_iowait, 0.3}}) : spinning(); });
  }
  EXPECT_THAT(scene.play(2400, training()).play(420, training({{sm_active, 0.6}})).play(20, waiting(0)).alarms(),
              IsEmpty());
  EXPECT_EQ(main_cause(scene.analysis()), "compute_bound");
}

TEST(Causes, PausesWithinAStepAreWaitsAndALongOneIsIdle) {
  Scene scene;
  for (int step = 0; step < 10; ++step) {
    scene.play(10, training()).play(20, waiting(0));
  }
  EXPECT_THAT(scene.alarms(), ElementsAre("cause.starved"));
  EXPECT_EQ(main_cause(scene.play(900, waiting(0)).analysis()), "idle");
  const auto blips = [](unsigned, double at) { return waiting(std::fmod(at, 30) == 0 ? 40 : 0); };
  EXPECT_EQ(main_cause(Scene().play(900, blips).analysis()), "idle");
}

TEST(Causes, ANeighboursDiskIsNotWhyAnIdleGpuRests) {
  const Values stalled = waiting(0, {{Signal::cpu_iowait, 0.4}});
  EXPECT_EQ(main_cause(Scene().play(100, training()).play(200, waiting(0)).play(900, stalled).analysis()), "idle");
  EXPECT_EQ(main_cause(Scene().play(100, training()).play(900, stalled).analysis()), "storage_bound");
}

TEST(Causes, AGpuThatNothingHoldsIsFreeAndNotIdle) {
  const Analysis analysis =
      Scene(2, "")
          .play(3601, [](unsigned gpu, double) { return gpu == 0 ? training() : waiting(0, {{fb_used, 4}}); })
          .analysis();
  EXPECT_EQ(analysis.report.verdict, Verdict::healthy);
  EXPECT_NEAR(analysis.cost.value_or(Cost()).gpu_hours, 2, 1e-6);
  EXPECT_NEAR(analysis.cost.value_or(Cost()).free_gpu_hours, 1, 1e-6);
}

TEST(Straggler, IsSoughtOnlyWithinAJobAndMustLast) {
  const auto slow_at = [](auto culprit) {
    return
        [culprit](unsigned gpu, double at) { return gpu == culprit(at) ? training() : training({{sm_active, 0.55}}); };
  };
  const auto second = [](double) { return 2U; };
  EXPECT_THAT(Scene(4).play(300, slow_at(second)).alarms(), ElementsAre("cause.straggler@2"));
  EXPECT_THAT(Scene(4, "").play(300, slow_at(second)).alarms(), IsEmpty());
  EXPECT_THAT(Scene(4).play(300, slow_at([](double at) { return static_cast<unsigned>(at / 5) % 4; })).alarms(),
              IsEmpty());
  const auto hot = [](unsigned gpu, double) {
    return gpu == 1 ? training({{clock_events, 0x20}, {sm_clock, 1100}}) : training();
  };
  EXPECT_THAT(Scene(4).play(300, hot).alarms(),
              ElementsAre("cause.straggler@1", "cause.throttled@1", "gpu.thermal_throttle@1"));
}

TEST(Hang, LooksBusyAndTouchesNoMemory) {
  Scene scene(2);
  EXPECT_THAT(scene.play(7200, training()).play(100, spinning()).alarms(), IsEmpty());
  EXPECT_EQ(scene.play(100, spinning()).analysis().report.verdict, Verdict::warning);
  EXPECT_THAT(scene.play(600, spinning()).alarms(), ElementsAre("cause.hang"));
  EXPECT_EQ(scene.analysis().report.verdict, Verdict::critical);
  EXPECT_THAT(Scene().play(300, spinning()).alarms(), ElementsAre("cause.hang"));

  Scene sparse;
  sparse.step = 600;
  EXPECT_THAT(sparse.play(36000, training()).play(1200, spinning()).alarms(), IsEmpty());

  const Values few_fields = with({}, {{gpu_util, 100}, {power, 600}});
  EXPECT_THAT(Scene().play(3000, few_fields).play(300, with(few_fields, {{power, 120}})).alarms(),
              ElementsAre("cause.hang"));

  const Values arithmetic = training({{dram_active, 0}, {tensor_active, 0}, {fp64_active, 0.9}});
  EXPECT_THAT(Scene().play(60, training()).play(900, arithmetic).alarms(), IsEmpty());
  const auto stepping = [](unsigned, double at) { return with(spinning(), {{steps, at + 1}}); };
  EXPECT_EQ(main_cause(Scene().play(900, stepping).analysis()), "underfilled");
}

TEST(Causes, ABusyGpuWithoutProfilingFieldsSaysWhatIsMissing) {
  const Analysis analysis = Scene().play(60, with({}, {{gpu_util, 100}, {power, 390}})).analysis();
  EXPECT_EQ(analysis.headline,
            "the GPU is busy, for 100% of the time; the readings lack SM or tensor activity, so we cannot tell whether "
            "its work is efficient");
}

TEST(Causes, TheIndexFindsWhatASearchFinds) {
  const Analysis analysis{.causes = {{.key = "a", .seconds = 1}, {.key = "b"}, {.key = "a", .seconds = 2}}};
  const CauseIndex index(analysis);
  EXPECT_EQ(index.cause_of({.key = "a"}), analysis.causes.data());
  for (const char* key : {"a", "b", "c"}) {
    EXPECT_EQ(index.cause_of({.key = key}), analysis.cause_of({.key = key})) << key;
  }
}

TEST(Causes, AnEditorSeesAppendedCausesAndHidesRemovedOnes) {
  std::vector<Cause> causes{{.key = "a"}};
  diagnosis::CauseEditor editor(causes);
  EXPECT_EQ(editor.find({.key = "b"}), nullptr);
  causes.push_back({.key = "b"});
  EXPECT_EQ(editor.find({.key = "b"}), &causes.back());
  editor.remove("a");
  EXPECT_EQ(editor.find({.key = "a"}), nullptr);
  editor.erase_removed();
  EXPECT_THAT(causes, ElementsAre(testing::Field(&Cause::key, "b")));
  EXPECT_EQ(editor.find({.key = "b"}), causes.data());
}

TEST(Hang, DatesFromTheSpinsStartThoughAPeerStillWorkedThen) {
  const auto one_works = [](unsigned gpu, double /*at*/) { return gpu == 0 ? training() : spinning(); };
  const Report report = Scene(4).play(7200, training()).play(150, one_works).play(30, spinning()).analysis().report;
  EXPECT_THAT(report.findings,
              testing::Contains(testing::Field(&Finding::summary, testing::EndsWith("look fully busy, for 3 min"))));
}

TEST(Hang, IsNotALightJobAfterAHeavyOne) {
  const auto job = [](double util, double watts, double mib) {
    return with({}, {{gpu_util, util}, {power, watts}, {fb_used, mib}});
  };
  Scene scene(1, "");
  scene.play(900, job(100, 600, 60000)).play(60, job(0, 70, 4)).play(900, job(100, 150, 3000));
  EXPECT_THAT(scene.alarms(), IsEmpty());
}

TEST(Leak, OfEachJobOnOneGpuHasAKeyOfItsOwn) {
  Diagnoser diagnoser({});
  double time = Scene::kStart;
  for (const char* workload : {"first", "second"}) {
    const auto gpu = std::make_shared<Entity>(Entity{EntityKind::gpu, "n1", "0", "H100", workload});
    for (int at = 0; at < 900; ++at) {
      diagnoser.observe({++time, gpu, training({{fb_used, 20000 + (60 * at)}, {power, 600 + (at % 11)}})});
    }
  }
  std::vector<std::string> keys;
  for (const Analysis analysis = diagnoser.conclude(); const Finding& finding : analysis.report.findings) {
    keys.insert(keys.end(), finding.id == FindingId::cause_leak ? 1 : 0, finding.key);
  }
  ASSERT_EQ(keys.size(), 2U);
  EXPECT_NE(keys[0], keys[1]);
}

TEST(Leak, IsToldFromPreallocationCachesAndTraffic) {
  const auto memory = [](auto mib, auto util) {
    return Scene()
        .play(3600, [=](unsigned, double at) { return training({{fb_used, mib(at)}, {gpu_util, util(at)}}); })
        .analysis();
  };
  const auto leaks = [](const Analysis& analysis) {
    return std::ranges::count(analysis.causes, FindingId::cause_leak, &Cause::id);
  };
  const auto full = [](double) { return 100.0; };
  const auto rising = [](double at) { return 27000 + (5 * at) + (static_cast<int>(at) % 20 * 300); };
  const Analysis leaking = memory(rising, full);
  EXPECT_EQ(leaks(leaking), 1);
  EXPECT_THAT(leaking.headline,
              testing::ContainsRegex("grows by 1[78][0-9]{3} MiB an hour.*run out in about 1[12][0-9] min"));
  EXPECT_EQ(leaks(memory([](double at) { return at < 20 ? 2000.0 : 75000.0; }, full)), 0);
  EXPECT_EQ(leaks(memory([](double at) { return 70000 - (40000 * std::exp(-at / 900)); }, full)), 0);
  EXPECT_EQ(leaks(memory([](double at) { return at < 2000 ? 40000.0 : 60000.0; }, full)), 0);
  EXPECT_EQ(leaks(memory(rising, [](double at) { return 20 + (at / 50); })), 0);
  EXPECT_THAT(memory([](double at) { return at < 3590 ? 27000 + (15 * at) : 300; }, full).headline,
              HasSubstr("nearly full when it was freed"));
  const auto host = [](unsigned, double at) {
    return training({{job_memory, 4000 + (3 * at)}, {job_memory_limit, 32000}, {job_cores, 4}});
  };
  EXPECT_THAT(Scene().play(1800, host).alarms(), ElementsAre("cause.leak"));
}

TEST(Slowdown, IsReportedWithItsOnset) {
  const auto pace = [](unsigned, double at) {
    return training({{steps, 1 + (at < 1800 ? 4 * at : 7200 + (2.5 * (at - 1800)))}});
  };
  Scene scene;
  EXPECT_THAT(scene.play(2400, pace).alarms(), ElementsAre("job.slowdown"));
  const Finding finding = scene.analysis().report.findings.at(0);
  EXPECT_NEAR(finding.first.value_or(Moment()).time.value_or(0), Scene::kStart + 1800, 30);
  EXPECT_THAT(finding.evidence.at(0).text, HasSubstr("steps a second fell from 4 to 2.5"));
  EXPECT_THAT(Scene().play(1800, training()).play(600, training({{sm_active, 0.6}})).alarms(),
              ElementsAre("job.slowdown"));
  EXPECT_THAT(Scene().play(1800, training()).play(120, training({{sm_active, 0.6}})).alarms(), IsEmpty());
}

TEST(Slowdown, AJobThatStopsForGoodIsNotHealthy) {
  EXPECT_THAT(Scene(2).play(9000, training()).play(900, waiting(0)).alarms(), ElementsAre("job.slowdown"));
  EXPECT_THAT(Scene().play(9000, training()).play(700, waiting(0)).play(900, training()).play(900, waiting(0)).alarms(),
              IsEmpty());
  const auto stalls = [](unsigned, double at) { return training({{steps, 1 + std::min(at, 600.0)}}); };
  EXPECT_THAT(Scene().play(1500, stalls).analysis().headline, HasSubstr("no step for 15 min"));
}

TEST(Slowdown, APauseBetweenEpochsIsRememberedThoughTheCountStartsAgain) {
  const auto epoch = [](unsigned, double at) { return training({{steps, 1 + std::min(at, 600.0)}}); };
  EXPECT_THAT(Scene().play(1500, epoch).play(1500, epoch).alarms(), IsEmpty());
}

TEST(ClockStep, BackDoesNotBlindTheAnalyser) {
  Scene scene(1, "train", {.horizon = 600});
  scene.play(600, training()).skip(-86400).play(600, training());
  EXPECT_THAT(scene.play(900, spinning()).alarms(), testing::Contains("cause.hang"));
}

TEST(ClockStep, ForwardAmongAnExportersRepeatsIsNoStandstill) {
  const auto renewed_every_30s = [](unsigned, double at) { return training({{energy, 1e7 * std::floor(at / 30)}}); };
  Scene scene;
  scene.jitters = false;
  scene.play(610, renewed_every_30s).skip(3600);
  scene.play(600, [&](unsigned gpu, double at) { return renewed_every_30s(gpu, 610 + at); });
  EXPECT_THAT(scene.alarms(), IsEmpty());
}

TEST(Causes, ThatAreEachSmallCanWasteMuchTogether) {
  Scene scene;
  scene.play(400, training())
      .play(200, waiting(30, {{pcie_rx_bytes, 4e10}}))
      .play(200, waiting(10))
      .play(200, training());
  EXPECT_THAT(scene.alarms(), ElementsAre("cause.starved"));
  EXPECT_THAT(Scene().play(20, waiting(0)).play(5, waiting(8)).play(300, waiting(0)).play(400, training()).alarms(),
              IsEmpty());
}

TEST(Silence, OfOneOfAJobsGpusIsAFault) {
  const auto third_ends = [](unsigned gpu, double at) { return gpu == 3 && at > 300 ? Values() : training(); };
  EXPECT_THAT(Scene(4).play(900, third_ends).alarms(), ElementsAre("gpu.missing@3"));
  EXPECT_THAT(Scene(4, "").play(900, third_ends).analysis().notes, ElementsAre(HasSubstr("GPU 3's readings end")));
}

TEST(Frozen, NeedsMoreThanReadingsThatRepeat) {
  const auto repeat = [](const Values& before, const Values& after, double energy_rate) {
    Scene scene;
    scene.step = 60;
    scene.play(3600, [&](unsigned, double at) { return with(before, {{energy, energy_rate * at}}); }).jitters = false;
    return scene.play(600, [&](unsigned, double at) { return with(after, {{energy, after[energy] * (3600 + at)}}); })
        .alarms()
        .count("gpu.frozen@0");
  };
  EXPECT_EQ(repeat(training(), training(), kUnknown), 1U);
  EXPECT_EQ(repeat(training(), waiting(0), 1e5), 1U);
  EXPECT_EQ(repeat(training(), waiting(0), kUnknown), 0U);
  EXPECT_EQ(repeat(training(), training({{energy, 1e5}}), 1e5), 0U);

  Scene coarse;
  coarse.jitters = false;
  const auto capped = [](unsigned, double at) {
    return training({{gpu_temp, 62 + std::fmod(std::floor(at / 200), 2)}});
  };
  EXPECT_THAT(coarse.play(7200, capped).alarms(), IsEmpty());
}

TEST(Heat, IsJudgedAtLikeLoad) {
  const auto third = [](const Settings& changes) {
    const Values cool = training({{power, 400}, {clock_events, kUnknown}, {gpu_temp, 45}});
    return Scene(4, "").play(600, [&](unsigned gpu, double) { return gpu == 3 ? with(cool, changes) : cool; }).alarms();
  };
  EXPECT_THAT(third({{gpu_temp, 79}, {sm_clock, 1300}, {power, 350}}), ElementsAre("cause.throttled@3", "gpu.hot@3"));
  EXPECT_THAT(third({{gpu_temp, 79}}), IsEmpty());
  EXPECT_THAT(third({{gpu_temp, 79}, {sm_clock, 1300}, {power, 600}}), IsEmpty());
  const Values sunk = training({{gpu_temp, 86}, {sm_clock, 900}, {power, 400}, {clock_events, kUnknown}});
  EXPECT_THAT(
      Scene().play(600, training()).play(200, with(sunk, {{clock_events, 4}, {power_limit, kUnknown}})).alarms(),
      IsEmpty());
  EXPECT_EQ(Scene().play(600, training()).play(200, sunk).alarms().count("gpu.hot@0"), 1U);
}

TEST(Xids, CountEachTurnOfTheGauge) {
  const auto code = [](double number) { return training({{last_xid, number}}); };
  Scene scene;
  EXPECT_THAT(scene.play(20, code(0)).play(20, code(31)).alarms(), IsEmpty());
  scene.play(20, code(79)).skip(600).play(20, code(0)).play(20, code(79));
  EXPECT_THAT(scene.alarms(), ElementsAre("gpu.fell_off_bus@0", "gpu.xid:79@0"));
  const Analysis analysis = scene.analysis();
  EXPECT_EQ(analysis.report.findings.at(0).count, 2);
  EXPECT_EQ(analysis.blame, Blame::node);
}

TEST(Watching, ForgetsWhatIsOver) {
  Scene scene(1, "", {.horizon = 600});
  EXPECT_THAT(scene.play(86400, waiting(0)).alarms(), ElementsAre("cause.idle"));
  EXPECT_THAT(scene.play(1200, training()).alarms(), IsEmpty());
}

TEST(Advice, FitsTheFrameworkAndTheDisk) {
  Scene scene;
  scene.job.traits = {{traits::kFramework, "tensorflow"}, {traits::kDataMount, "/data"}, {traits::kDataDisk, "sda"}};
  scene.disk.traits = {{traits::kDiskType, "spinning disk"}};
  const Values reading = waiting(10, {{job_io_wait, 0.9}, {disk_reads, 150}, {disk_read_bytes, 150 * 8192}});
  const auto report = [&] {
    return analysis_as_text(scene.play(30, reading).analysis(), {.verbose = true, .width = 999});
  };
  const std::string text = report();
  for (const char* words : {"your code: storage", "under /data, on sda (spinning disk)", "small random reads, of 8 KiB",
                            "shards", "NVMe", "interleave"}) {
    EXPECT_THAT(text, HasSubstr(words));
  }
  EXPECT_THAT(text, Not(HasSubstr("PyTorch")));
  scene.job.traits[traits::kCompetitor] = "rsync (pid 7)";
  EXPECT_THAT(report(),
              testing::AllOf(HasSubstr("this node: storage"), HasSubstr("competes with rsync"), HasSubstr("ionice")));
  EXPECT_THAT(analysis_as_text(Scene().play(30, training()).analysis(), {}), HasSubstr("Do not chase 100%"));
}

TEST(Cost, CountsHeldTimeAndNoGap) {
  Scene scene(2, "train", {.prices = parse_prices("9,h100=2").value()});
  scene.jitters = false;
  const Analysis analysis = scene.play(1800, waiting(25)).skip(3598).play(1801, waiting(25)).analysis();
  const Cost cost = analysis.cost.value_or(Cost());
  EXPECT_NEAR(cost.gpu_hours, 2, 1e-6);
  EXPECT_NEAR(cost.kilowatt_hours, 0.44, 1e-6);
  EXPECT_NEAR(cost.spent, 4, 1e-6);
  EXPECT_NEAR(cost.wasted, 3, 1e-6);
  EXPECT_NEAR(cost.monthly_wasted, 3 * 730, 1);
  EXPECT_EQ(price_of("NVIDIA GH200 480GB", {}).per_hour, 3);
  const Prices own = parse_prices("A10=7,RTX 40=8").value();
  EXPECT_EQ(price_of("NVIDIA A10G", own).per_hour, 7);
  EXPECT_EQ(price_of("NVIDIA GeForce RTX 4090", own).per_hour, 8);
  EXPECT_FALSE(price_of("NVIDIA A100-SXM4-80GB", own).given);
  EXPECT_FALSE(is_known(price_of("Voodoo 2", {}).per_hour));
  EXPECT_THAT(error_of(parse_prices("2,50")), HasSubstr("such as 2.50"));
}

TEST(Compare, GoesByStepsAndNeverByUtilisation) {
  const auto run = [](double util, double pace) {
    return Scene().play(100, [=](unsigned, double at) { return waiting(util, {{steps, 1 + (pace * at)}}); }).analysis();
  };
  EXPECT_NEAR(speedup(run(90, 2), run(60, 5)), 2.5, 1e-9);
  EXPECT_THAT(comparison_line(run(30, kUnknown), run(90, kUnknown)), HasSubstr("cannot be compared"));
}

TEST(Compare, ClaimsNoSpeedFromDurationsAlone) {
  Analysis before;
  Analysis after;
  before.exit_status = after.exit_status = 0;
  before.seconds = 40;
  for (const double seconds : {40, 20}) {
    after.seconds = seconds;
    const std::string line = comparison_line(before, after);
    EXPECT_THAT(line, HasSubstr(fmt::format("took 40 s and the second {} s", seconds)));
    EXPECT_THAT(line, testing::Not(HasSubstr("as fast")));
  }
  EXPECT_EQ(speedup(before, after), 2);
  EXPECT_THAT(comparison_as_json(before, after), HasSubstr(R"("speedup_basis": "time")"));
}

TEST(Property, AnyReadingsGiveAReportThatAddsUp) {
  EXPECT_TRUE(holds([](const std::vector<std::vector<uint8_t>>& phases) {
    constexpr std::array kValues{0.0, 0.003, 0.5, 1.0, 79.0, 100.0, 1500.0, -1.0, 9.2e18, 1e300, kUnknown};
    Scene scene(3);
    for (const std::vector<uint8_t>& picks : std::span(phases).first(std::min<size_t>(phases.size(), 3))) {
      scene.play(7, [&](unsigned gpu, double) {
        Values values;
        for (size_t at = 0; at < std::min(picks.size(), kSignals.size()); ++at) {
          values[static_cast<Signal>(at)] = kValues.at((picks[at] + gpu) % kValues.size());
        }
        return values;
      });
    }
    const Analysis analysis = scene.analysis();
    double seconds = 0;
    for (const Cause& cause : analysis.causes) {
      seconds += cause.seconds;
      RC_ASSERT(cause.share <= 1 + 1e-9 && cause.lost <= cause.share + 1e-9);
    }
    RC_ASSERT(seconds <= analysis.judged_seconds + 1e-6);
    RC_ASSERT(!contains(analysis_as_text(analysis, {.verbose = true}), "nan"));
  }));
}

}  // namespace
}  // namespace gpusleuth
