#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "launch/step_counter.hpp"
#include "store/recording/recorded_order.hpp"
#include "store/recording/recording.hpp"

namespace gpusleuth {
namespace {

// A job's output, with a clock that its steps advance.
class Output {
 public:
  explicit Output(std::string_view regex = R"((\d+)/\d+)") : pattern_(regex) {}

  void print(std::string_view text, Duration after = 0s) { counter_.feed(text, partial_, now_ += after); }

  void bar(std::string_view description, int from, int to, int total, Duration step = 100ms, int stride = 1) {
    for (int at = from; at <= to; at += stride) {
      print(fmt::format("\r{}{:3}%|##  | {}/{} [00:01<00:02, 9.5it/s, val_loss=0.3]", description, 100 * at / total, at,
                        total),
            at == from ? 0s : step * stride);
    }
  }

  void skip() { counter_.note_gap(); }

  [[nodiscard]] double steps() const { return counter_.steps(); }

 private:
  Pattern pattern_;
  StepCounter counter_{pattern_};
  std::string partial_;
  TimePoint now_;
};

TEST(StepCounter, LeavesOutLightningsSanityCheckAndValidation) {
  Output job;
  job.bar("Sanity Checking DataLoader 0: ", 0, 2, 2);
  for (int epoch = 0; epoch < 3; ++epoch) {
    const std::string name = fmt::format("Epoch {}: ", epoch);
    job.bar(name, 0, 20, 40);
    job.bar("\x1b[AValidation DataLoader 0: ", 0, 400, 400);
    job.bar(name, 20, 40, 40);
    job.bar("Validation DataLoader 0: ", 0, 40, 40);
    job.bar(name, 40, 40, 40);
  }
  job.bar("Testing DataLoader 0: ", 0, 900, 900);
  EXPECT_EQ(job.steps(), 120);
}

TEST(StepCounter, TellsUnnamedBarsApartByTheirLengthAndTime) {
  Output trainer;
  trainer.bar("Loading checkpoint shards: ", 0, 4, 4, 20s);
  trainer.bar("Map: ", 0, 50000, 50000, 1ms, 1000);
  for (int step = 0; step < 90; step += 30) {
    trainer.bar("", step, step + 30, 1000);
    trainer.bar("", 0, 200, 200);
  }
  EXPECT_EQ(trainer.steps(), 90);

  Output loops;
  loops.bar("", 0, 3, 3);
  for (int epoch = 0; epoch < 5; ++epoch) {
    loops.bar("epochs: ", epoch, epoch, 500);
    loops.bar("", 0, 50, 50);
    loops.bar("", 0, 200, 200, 2ms);
  }
  EXPECT_EQ(loops.steps(), 250);
}

TEST(StepCounter, CountsTheStepsInSkippedOutputButNotThoseBeforeACheckpoint) {
  Output job(R"(step (\d+))");
  job.print("step 1\nstep 2\n");
  job.skip();
  job.print("step 2\nstep 9000\nstep 9001\n");
  EXPECT_EQ(job.steps(), 9001);
  job.print("step 500000\n");
  EXPECT_EQ(job.steps(), 9002);
}

TEST(StepCounter, CountsAnEvaluationWhereThereIsNothingElse) {
  Output job;
  job.bar("Evaluating: ", 0, 70, 100);
  EXPECT_EQ(job.steps(), 70);
}

TEST(StepCounter, LosesNoStepAtTheStartOrTheEndOfAnEpoch) {
  Output logged(R"(step (\d+))");
  Output wiped;
  for (int epoch = 0; epoch < 4; ++epoch) {
    for (int step = 10; step <= 50; step += 10) {
      logged.print(fmt::format("loss 0.5 val 0.7 step {}\n", step));
    }
    logged.print("eval step 1\neval step 2\n");
    wiped.bar("", 0, epoch < 3 ? 90 : 100, 100, 10ms, 10);
  }
  EXPECT_EQ(logged.steps(), 200);
  EXPECT_EQ(wiped.steps(), 400);
}

TEST(StepCounter, CountsAStepOnceThoughRanksPrintItLate) {
  for (const int lag : {0, 1, 2}) {
    Output job;
    for (int at = 0; at < 150 + lag; ++at) {
      for (const int step : {at, at - lag}) {
        if (step >= 0 && step < 150) {
          job.print(fmt::format("[{}/50]\n", (step % 50) + 1));
        }
      }
    }
    EXPECT_EQ(job.steps(), 150) << lag;
  }
}

TEST(StepCounter, CountsMatchesWithoutANumberButNotThoseOfAValidation) {
  Output job("loss=");
  job.print("loss=3\nloss=2\nvalidation loss=4\nvalidation loss=4\nloss=1\n");
  EXPECT_EQ(job.steps(), 3);
}

std::string describe_point(const Point& point) {
  std::string text = fmt::format("{:a} {} {} {}", point.time, name_of(point.entity->kind), point.entity->name,
                                 point.entity->trait("turn"));
  for (const SignalInfo& about : kSignals) {
    if (point.values.has(about.signal)) {
      text += fmt::format(" {}={:a}", about.name, point.values[about.signal]);
    }
  }
  return text;
}

TEST(RecordedOrder, GivesBitForBitWhatAReaderOfTheRecordingGets) {
  const std::string path = fmt::format("{}/order-{}.db", testing::TempDir(), getpid());
  std::vector<std::string> live;
  RecordedOrder order([&](const Point& point) { live.push_back(describe_point(point)); });
  Recorder recorder({.path = path, .may_wait = true});
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the test is repeatable
  std::uniform_real_distribution<double> share(-1, 1);
  double time = 1767225600;
  for (int count = 0; count < 2000; ++count) {
    time += std::array{0.0, 0.0002, 0.0007, 0.3}.at(random() % 4);
    const Entity entity{.kind = static_cast<EntityKind>(random() % 4),
                        .name = std::to_string(random() % 12),
                        .traits = {{"turn", std::to_string(count / 300)}}};
    // Some come late, and some too late.
    Point point{time - std::array{0.0, 0.0, 0.0, 1.0, 30.0}.at(random() % 5), std::make_shared<const Entity>(entity)};
    for (int values = 0; values < 5; ++values) {
      point.values[kSignals.at(random() % kSignals.size()).signal] = share(random) * std::pow(10, random() % 20);
    }
    recorder.observe(order.add(point));
  }
  order.flush();
  ASSERT_TRUE(recorder.close(20s));

  std::vector<std::string> read;
  auto reader = RecordingReader::open(path);
  ASSERT_TRUE(reader);
  for (Point point; reader->next(point).value_or(false);) {
    read.push_back(describe_point(point));
  }
  std::filesystem::remove(path);
  EXPECT_EQ(live.size(), 2000);
  EXPECT_EQ(live, read);
}

}  // namespace
}  // namespace gpusleuth
