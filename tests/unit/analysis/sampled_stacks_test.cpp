// Made-up windows of sampled stacks, from their storing to the report.

#include "agent/jobs/stack_numbering.hpp"
#include "analysis/profile/profile_report.hpp"
#include "intake/job_profiles.hpp"
#include "model/profiles/profile_summary.hpp"
#include "store/recording/stack_rows.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A stack, the innermost frame first, and how many of a window's samples show it.
struct Seen {
  std::vector<CodeLocation> frames;
  std::string line;
  uint32_t count = 0;
  bool holds_gil = false;
  bool is_collecting = false;
};

CodeLocation own(unsigned line) { return {"/app/train.py", line, "step"}; }
CodeLocation library(const std::string& file, std::string function) {
  return {"/venv/lib/python3.12/site-packages/" + file, 7, std::move(function)};
}
CodeLocation standard(const std::string& file, std::string function) {
  return {"/usr/lib/python3.12/" + file, 7, std::move(function)};
}

Seen backward(uint32_t count) {
  return {{library("torch/autograd/graph.py", "_engine_run_backward"), own(1)}, "", count};
}
Seen item(uint32_t count) { return {{own(2)}, "total += loss.item()", count}; }
Seen saving(uint32_t count) { return {{library("torch/serialization.py", "save"), own(3)}, "", count}; }
Seen compiling(uint32_t count) { return {{library("torch/_dynamo/convert_frame.py", "_compile"), own(4)}, "", count}; }
Seen loading(uint32_t count) { return {{library("torch/utils/data/dataloader.py", "__next__"), own(5)}, "", count}; }

class MadeUpJob {
 public:
  RankSamples rank{.id = {1}, .has_gpu = true, .has_exact_counter = true, .pcie_megabytes = 50};
  std::vector<Seen> workers;
  bool takes_steps = true;

  // Adds so many windows of a second. `busy` is the GPU's share in percent.
  MadeUpJob& run(int seconds, std::optional<uint32_t> busy, const std::vector<Seen>& stacks) {
    rank.has_gpu = busy.has_value();
    rank.busy_per_mille = busy ? std::optional(10 * *busy) : std::nullopt;
    rank.samples = count(stacks);
    rank.worker_samples = count(workers);
    for (; seconds > 0; --seconds) {
      steps_ += takes_steps && busy != 0U ? 1U : 0U;
      const StackWindow window{time_, time_ + 1000, steps_, false, numbering_.remove_added(), {rank}};
      profiles_.add(decode_stack_row(encode_stack_row(window).value()).value());
      time_ += 1000;
    }
    return *this;
  }

  [[nodiscard]] std::vector<Finding> findings() const {
    Analysis analysis;
    return analysis::report_profiles(profiles_.profiles(), "", analysis);
  }

  // "code.input:5", with the line where there is one.
  [[nodiscard]] std::vector<std::string> found() const {
    std::vector<std::string> names;
    for (const Finding& finding : findings()) {
      names.push_back(finding.full_id() + (finding.location ? fmt::format(":{}", finding.location->line) : ""));
    }
    return names;
  }

 private:
  SampleCounts count(const std::vector<Seen>& stacks) {
    SampleCounts counts;
    for (const Seen& seen : stacks) {
      const auto stack = numbering_.number({seen.frames, seen.holds_gil, seen.is_collecting},
                                           [&](const CodeLocation& /*frame*/) { return seen.line; });
      counts[{stack.value_or(0), seen.holds_gil}] += seen.count;
    }
    return counts;
  }

  StackNumbering numbering_;
  JobProfiles profiles_;
  int64_t time_ = 1'700'000'000'000;
  uint64_t steps_ = 0;
};

TEST(SampledStacks, WorkThatABusyGpuHidesIsInnocent) {
  EXPECT_THAT(MadeUpJob().run(20, 98, {loading(40), backward(30), item(30)}).found(), IsEmpty());
  EXPECT_THAT(MadeUpJob().run(20, 60, {loading(40), backward(30), item(30)}).found(), ElementsAre("code.input:5"));
}

TEST(SampledStacks, APhaseIsChargedOnlyWithTheIdleTimeOfItsOwnSeconds) {
  MadeUpJob job;
  for (int round = 0; round < 4; ++round) {
    job.run(8, 99, {loading(30), backward(30), item(40)}).run(2, 0, {saving(100)});
  }
  EXPECT_THAT(job.run(2, 99, {backward(100)}).found(), ElementsAre("code.checkpoint:3"));
}

TEST(SampledStacks, TheStartAndTheEndAreNotJudged) {
  const Seen preparing{{own(9)}, "rows = prepare(text)", 100, true};
  MadeUpJob job;
  job.run(30, 0, {preparing}).run(1, 40, {preparing}).run(30, 0, {preparing}).run(60, 0, {compiling(100)});
  job.run(1, 50, {backward(100)}).run(20, 0, {compiling(100)}).run(10, 97, {backward(40), item(60)});
  EXPECT_THAT(job.run(30, 0, {saving(100)}).found(), IsEmpty());
}

TEST(SampledStacks, AHangIsNoSlowLoader) {
  EXPECT_THAT(MadeUpJob().run(10, 97, {backward(100)}).run(200, 0, {loading(100)}).found(), IsEmpty());
}

TEST(SampledStacks, CompilingCountsOnlyWhileStepsGoOn) {
  EXPECT_THAT(MadeUpJob().run(20, 20, {compiling(100)}).found(), ElementsAre("code.compile:4"));
  MadeUpJob first_step;
  first_step.takes_steps = false;
  EXPECT_THAT(first_step.run(200, 20, {compiling(100)}).found(), IsEmpty());
}

TEST(SampledStacks, ALoopOfJaxIsKnownByItsWaitsForResults) {
  const Seen result{{library("jax/_src/array.py", "_value"), own(2)}, "", 5};
  const Seen compiles{{library("jax/_src/compiler.py", "backend_compile_and_load"), own(4)}, "", 95};
  EXPECT_THAT(MadeUpJob().run(20, {}, {result, {{own(6)}, "np.sort(rows)", 5}}).found(), ElementsAre("code.host:6"));
  MadeUpJob silent;
  silent.takes_steps = false;
  EXPECT_THAT(silent.run(20, {}, {result, compiles}).found(), ElementsAre("code.compile:4"));
}

TEST(SampledStacks, ALibraryIsKnownWhereverItIsInstalled) {
  const Seen sorting{{{"/app/vendor/numpy/_core/fromnumeric.py", 9, "sort"}, own(6)}, "a.sort()", 50};
  EXPECT_THAT(MadeUpJob().run(20, {}, {backward(50), sorting}).found(), ElementsAre("code.host:6"));
  const Seen wrapped{{{"/app/vendor/jax/_src/compiler.py", 9, "compile"},
                      {"/app/vendor/jax/_src/traceback_util.py", 9, "reraise"},
                      own(6)},
                     "",
                     20};
  EXPECT_THAT(MadeUpJob().run(20, {}, {backward(80), wrapped}).found(), ElementsAre("code.compile:6"));
  const CodeLocation kernel{"/cache/wu/cwu" + std::string(49, 'q') + ".py", 207, "call"};
  EXPECT_THAT(MadeUpJob().run(20, {}, {backward(50), {{kernel, own(6)}, "fused(x)", 50, true}}).found(), IsEmpty());
  const Seen in_project{{{"/home/jax/data.py", 8, "encode"}, {"/home/jax/train.py", 3, "step"}}, "f(x)", 50, true};
  EXPECT_THAT(MadeUpJob().run(20, {}, {backward(50), in_project}).found(), ElementsAre("code.host:8"));
}

TEST(SampledStacks, PythonsLockTellsPurePythonFromOperations) {
  const auto with_lock = [](uint32_t held) {
    const std::string line = "x = scale * x + shift";
    return MadeUpJob().run(20, 40, {backward(20), {{own(6)}, line, held, true}, {{own(6)}, line, 80 - held}}).found();
  };
  EXPECT_THAT(with_lock(79), ElementsAre("code.host:6"));
  EXPECT_THAT(with_lock(40), ElementsAre("code.launch"));
}

TEST(SampledStacks, ManySmallWaitsAreToldFromOneLongWait) {
  const std::string line = "norms.append(p.grad.norm().item())";
  const std::vector<Seen> stacks{backward(15), item(55), {{own(7)}, line, 22}, {{own(7)}, line, 8, true}};
  EXPECT_THAT(MadeUpJob().run(20, 72, stacks).found(), ElementsAre("code.sync:7"));
}

TEST(SampledStacks, ACopyThatMovesFewBytesIsAWait) {
  const std::vector<Seen> stacks{backward(30), {{own(8)}, "x = x.to(device)", 70}};
  EXPECT_THAT(MadeUpJob().run(20, 60, stacks).found(), ElementsAre("code.sync:8"));
  MadeUpJob copying;
  copying.rank.pcie_megabytes = 5000;
  EXPECT_THAT(copying.run(20, 60, stacks).found(), ElementsAre("code.copy:8"));
}

TEST(SampledStacks, TheCollectorIsSeenWithoutAFrameOfItsOwn) {
  Seen collecting = loading(30);
  collecting.is_collecting = true;
  EXPECT_THAT(MadeUpJob().run(20, 70, {backward(70), collecting}).found(), ElementsAre("code.gc:5"));
  EXPECT_THAT(MadeUpJob().run(20, 70, {backward(70), collecting}).findings().at(0).action, HasSubstr("gc.freeze()"));
  const Seen asked{{own(6)}, "gc.collect()", 30, true, true};
  EXPECT_EQ(MadeUpJob().run(20, 70, {backward(70), asked}).findings().at(0).action,
            "Take gc.collect() out of the step.");
}

TEST(SampledStacks, AServerThatWaitsForRequestsLosesNothing) {
  const std::vector<CodeLocation> waiting{standard("threading.py", "wait"), standard("queue.py", "get")};
  const auto inside = [&](const CodeLocation& caller) {
    Seen seen{waiting, "", 70};
    seen.frames.push_back(caller);
    return MadeUpJob().run(20, 30, {backward(30), seen}).found();
  };
  EXPECT_THAT(inside(library("vllm/v1/engine/core.py", "run_busy_loop")), IsEmpty());
  EXPECT_THAT(inside(own(10)), ElementsAre("code.input:10"));
}

TEST(SampledStacks, WithoutAGpuOnlyAFrameworksLoopIsJudged) {
  const Seen sleeping{{own(11)}, "time.sleep(0.05)", 60};
  EXPECT_THAT(MadeUpJob().run(20, {}, {sleeping}).found(), IsEmpty());
  EXPECT_THAT(MadeUpJob().run(20, {}, {sleeping, backward(30), item(10)}).found(), ElementsAre("code.host:11"));
}

TEST(SampledStacks, TheAdviceOnWorkersFitsWhatTheyDoAndTheCpus) {
  const CodeLocation loop = library("torch/utils/data/_utils/worker.py", "_worker_loop");
  const auto advice = [&](uint32_t cpus, uint32_t cpu_percent, uint32_t busy) {
    MadeUpJob job;
    job.rank.workers = 2;
    job.rank.cpus = cpus;
    job.rank.worker_cpu_percent = cpu_percent;
    job.workers = {{{own(12), loop}, "", busy}, {{standard("multiprocessing/queues.py", "get"), loop}, "", 100 - busy}};
    return job.run(20, 35, {loading(65), backward(35)}).findings().at(0).action;
  };
  EXPECT_THAT(advice(16, 200, 100), testing::MatchesRegex("Raise num_workers from 2 to [89]."));
  EXPECT_EQ(advice(5, 200, 100), "Raise num_workers from 2 to 4.");
  EXPECT_THAT(advice(3, 200, 100), HasSubstr("More workers will not help"));
  EXPECT_THAT(advice(3, 20, 100), HasSubstr("The workers mostly wait"));
  EXPECT_THAT(advice(16, 40, 20), HasSubstr("more of them will not help"));
}

TEST(SampledStacks, PersistentWorkersAreAdvisedOnlyWhereWorkersAreStartedAnew) {
  const std::string loader = "torch/utils/data/dataloader.py";
  const Seen starting{{library(loader, "_get_iterator"), library(loader, "__iter__"), own(5)}, "", 30};
  MadeUpJob job;
  job.rank.workers = 2;
  job.workers = {{{own(12), library("torch/utils/data/_utils/worker.py", "_worker_loop")}, "", 100}};
  EXPECT_THAT(job.run(20, 50, {starting, loading(20), backward(50)}).findings().at(0).action,
              HasSubstr("persistent_workers=True"));
}

TEST(SampledStacks, ASecretInALineIsMasked) {
  const Seen posting{{own(13)}, "time.sleep(post(token='hf_abcdefghijklmnopqrstuvwxyzABCDEFGH'))", 60};
  const Finding finding = MadeUpJob().run(20, 40, {posting, backward(40)}).findings().at(0);
  EXPECT_THAT(finding.evidence.at(1).text, HasSubstr("post(token='***')"));
}

TEST(SampledStacks, AWindowThatNamesAMissingStackEndsTheReading) {
  JobProfiles profiles;
  profiles.add(StackWindow{.end_ms = 1000, .ranks = {{.samples = {{{3}, 1}}}}});
  EXPECT_EQ(profiles.problem(), "a sample names a stack that is missing");
  EXPECT_THAT(profiles.profiles(), IsEmpty());
}

}  // namespace
}  // namespace gpusleuth
