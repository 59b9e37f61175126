// Who is blamed for a stall, and what the table of GPUs remembers.

#include <future>

#include "sources/gpu/gpu_table.hpp"
#include "sources/gpu/stall.hpp"
#include "sources/polled_source.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

constexpr TimePoint after_ms(int milliseconds) { return TimePoint(1h + std::chrono::milliseconds(milliseconds)); }

OpenRequest open(unsigned target, int sent, int call_started) {
  return {target, after_ms(sent), after_ms(call_started), after_ms(call_started + 1000)};
}

Answers answered(int sent) { return {after_ms(sent), after_ms(sent)}; }

TEST(Stall, ASlowGpuThatMakesProgressIsNoStall) {
  EXPECT_FALSE(find_stall(std::array{open(1, 0, 4500)}, answered(0), after_ms(5000)));
}

TEST(Stall, AGpuHangsAloneIfOthersAnsweredSince) {
  const auto stall = find_stall(std::array{open(2, 0, 1)}, answered(60), after_ms(1001));
  EXPECT_EQ(stall->kind, Stall::Kind::alone);
  EXPECT_EQ(stall->target, 2);
}

TEST(Stall, BehindALockTheFirstToStopIsToBlame) {
  const auto stall =
      find_stall(std::array{open(1, 120, 120), open(3, 0, 1), open(4, 60, 60)}, answered(-1), after_ms(1200));
  EXPECT_EQ(stall->kind, Stall::Kind::blocking);
  EXPECT_EQ(stall->target, 3);
}

TEST(Stall, NobodyIsBlamedWhereCallsOverlapped) {
  // Target 2 has waited longest, but only because target 1, which was slow already, took the lock again and kept it.
  EXPECT_EQ(find_stall(std::array{open(1, 0, 90), open(2, 60, 60)}, answered(-1), after_ms(1100))->kind,
            Stall::Kind::unclear);
  std::array requests{open(1, -5000, -5000), open(2, 60, 60)};
  requests[0].known_hung = true;
  EXPECT_EQ(find_stall(requests, answered(-1), after_ms(1100))->kind, Stall::Kind::unclear);
}

TEST(Stall, ACallThatWasOvertakenAtAnUnfairLockIsNotBlamed) {
  // Target 2 began to wait behind target 1, which answered at 150. Target 3 took the lock first, and kept it.
  const std::array requests{open(2, 60, 61), open(3, 120, 200)};
  EXPECT_EQ(find_stall(requests, {after_ms(0), after_ms(150)}, after_ms(1100))->kind, Stall::Kind::unclear);
  // A whole request overtook it before target 3 did.
  EXPECT_EQ(find_stall(requests, {after_ms(100), after_ms(150)}, after_ms(1100))->kind, Stall::Kind::unclear);
  // A call that has only just begun is no sign of that.
  EXPECT_EQ(find_stall(std::array{open(2, 60, 61), open(3, 1050, 1060)}, answered(100), after_ms(1100))->kind,
            Stall::Kind::alone);
}

TEST(Stall, OnlyAnAnswerThatACallMayHaveWaitedForClearsIt) {
  const std::array requests{open(2, 60, 61), open(3, 120, 121)};
  Answers answers = answered(0);
  answers.note_received(after_ms(500), after_ms(501), requests);
  EXPECT_EQ(find_stall(requests, answers, after_ms(1100))->kind, Stall::Kind::blocking);

  answers = answered(0);
  answers.note_received(after_ms(0), after_ms(150), requests);
  answers.note_received(after_ms(500), after_ms(501), requests);
  EXPECT_EQ(find_stall(requests, answers, after_ms(1100))->kind, Stall::Kind::unclear);
}

TEST(Stall, ARequestThatTheHelperNeverTookUpSaysNothingOfItsGpu) {
  std::array requests{open(1, 0, 0)};
  requests[0].has_begun = false;
  EXPECT_EQ(find_stall(requests, answered(-1), after_ms(1100))->kind, Stall::Kind::unclear);
}

class Table : public testing::Test {
 protected:
  Table() {
    table.set_slot_count(3);
    for (unsigned slot = 0; slot < 3; ++slot) {
      answer(slot, slot);
    }
  }

  void answer(unsigned slot, unsigned which, std::optional<GpuFault> fault = {}) {
    Reply reply{.identity = make_gpu(which).identity, .readings = {{Group::core}}, .fault = std::move(fault)};
    reply.readings[0].data.readings.set(Field::gpu_util, 100);
    table.record(slot, std::move(reply), after_ms(0));
  }

  std::vector<Gpu> gpus(int now = 0) {
    GpuTable::Lifetimes lifetimes{};
    lifetimes.fill(10s);
    return table.gpus(after_ms(now), lifetimes);
  }

  GpuTable table{Vendor::nvidia};
};

TEST_F(Table, ALostGpuKeepsItsNameAndLosesItsReadings) {
  table.record(1, {.fault = GpuFault{GpuState::lost}}, after_ms(0));
  EXPECT_EQ(gpus()[1].state, GpuState::lost);
  EXPECT_EQ(gpus()[1].identity[Attribute::uuid], "GPU-1");
  EXPECT_FALSE(gpus()[1].readings.has(Field::gpu_util));
  EXPECT_TRUE(gpus()[2].readings.has(Field::gpu_util));
}

TEST_F(Table, AnUnrelatedErrorNeitherClearsNorConvicts) {
  const GpuFault denied{GpuState::unknown, "no permission"};
  table.record(1, {.fault = GpuFault{GpuState::lost}}, after_ms(0));
  table.record(1, {.fault = denied}, after_ms(0));
  table.record(2, {.fault = denied}, after_ms(0));
  EXPECT_EQ(gpus()[1].state, GpuState::lost);
  EXPECT_EQ(gpus()[2].state, GpuState::unknown);
  EXPECT_EQ(table.describe_unread(), "GPU 2 is not read: no permission");
}

TEST_F(Table, OneRoundOfErrorsIsNoVerdict) {
  answer(0, 0, GpuFault{GpuState::failing});
  EXPECT_EQ(gpus()[0].state, GpuState::up);
  EXPECT_FALSE(gpus()[0].readings.has(Field::gpu_util));
  answer(0, 0, GpuFault{GpuState::failing});
  EXPECT_EQ(gpus()[0].state, GpuState::failing);
}

TEST_F(Table, TheOthersKeepTheirNumbersWhileOneIsMissing) {
  table.set_slot_count(2);
  answer(0, 0);
  answer(1, 2);
  table.mark_unlisted_missing();
  EXPECT_EQ(gpus()[1].state, GpuState::missing);
  EXPECT_EQ(gpus()[2].identity[Attribute::uuid], "GPU-2");
  EXPECT_EQ(gpus()[2].vendor_index, 2);
  table.set_slot_count(3);
  for (unsigned slot = 0; slot < 3; ++slot) {
    answer(slot, slot);
  }
  table.mark_unlisted_missing();
  EXPECT_FALSE(table.down_gpus());
  EXPECT_EQ(gpus().size(), 3);
}

TEST_F(Table, ANewGpuNeverSharesANumberWithAKnownOne) {
  answer(0, 1);
  answer(1, 2);
  answer(2, 7);
  table.mark_unlisted_missing();
  EXPECT_EQ(gpus()[0].state, GpuState::missing);
  EXPECT_EQ(gpus()[3].identity[Attribute::uuid], "GPU-7");
  EXPECT_EQ(gpus()[3].vendor_index, 3);
}

TEST_F(Table, AnAnswerWithoutVitalSignsIsNoRecovery) {
  table.record(1, {.fault = GpuFault{GpuState::lost}}, after_ms(0));
  table.record(1, {.readings = {{Group::core}}}, after_ms(0));
  EXPECT_EQ(gpus()[1].state, GpuState::lost);
  answer(1, 1);
  EXPECT_EQ(gpus()[1].state, GpuState::up);
}

TEST_F(Table, OldReadingsAreLeftOutAndSilenceIsNotDown) {
  EXPECT_FALSE(gpus(10001)[0].readings.has(Field::gpu_util));
  table.note_progress(2, after_ms(500));
  table.expire(after_ms(100), {}, after_ms(3000));
  EXPECT_EQ(gpus()[0].state, GpuState::unknown);
  EXPECT_EQ(gpus()[2].state, GpuState::up);
}

TEST_F(Table, ACrashConvictsOnlyWhenItRepeatsInTheCoreGroup) {
  table.note_crash(0, Group::core, after_ms(0));
  answer(0, 0);
  table.note_crash(0, Group::core, after_ms(0));
  EXPECT_FALSE(table.quarantined(0));
  table.note_crash(0, Group::core, after_ms(0));
  EXPECT_EQ(gpus()[0].state, GpuState::crashes_driver);

  table.note_crash(1, Group::profile, after_ms(0));
  table.note_crash(1, Group::profile, after_ms(0));
  EXPECT_EQ(gpus()[1].state, GpuState::up);
  EXPECT_FALSE(table.reads(1, Group::profile));
  EXPECT_EQ(table.describe_unread(),
            "the profile fields of GPU 1 are not read, because reading them crashes the driver's library");
  table.retry_stopped_groups(after_ms(1));
  EXPECT_TRUE(table.reads(1, Group::profile));
}

TEST(ReadTimer, KeepsAPeriodThatIsNoMultipleOfTheTickOnAverage) {
  ReadTimer timer;
  int reads = 0;
  for (int tick = 0; tick < 14000; tick += 100) {
    if (timer.due(after_ms(tick))) {
      timer.started(after_ms(tick), 140ms);
      ++reads;
    }
  }
  EXPECT_EQ(reads, 100);
}

TEST(PolledSource, AReadThatHangsIsReportedAndItsOldSamplesDropped) {
  const auto release = std::make_shared<std::promise<void>>();
  PolledSources source(50ms);
  source.add("disk", {100ms}, [release, calls = 0](Poll& poll) mutable {
    if (++calls == 2) {
      release->get_future().wait();
    }
    add(poll.samples, Metric::host_cpus, calls);
    return Status();
  });
  const auto sample = [&](int tick) {
    source.begin(after_ms(tick));
    source.wait(Clock::now() + 30s);
    Frame frame;
    source.contribute(frame);
    return frame;
  };
  const auto sample_until_up = [&](int tick) {
    Frame frame = sample(tick);
    while (frame.sources[0].state != SourceState::up) {
      frame = sample(tick);
    }
    return frame;
  };
  EXPECT_EQ(value_of(sample_until_up(0).samples, Metric::host_cpus), 1);
  Frame stuck = sample(1000);
  // On a busy machine the worker may start the read late.
  while (stuck.sources[0].state == SourceState::up) {
    stuck = sample(1000);
  }
  EXPECT_EQ(stuck.sources[0].state, SourceState::down);
  EXPECT_TRUE(stuck.samples.empty());
  release->set_value();
  EXPECT_EQ(value_of(sample_until_up(1000).samples, Metric::host_cpus), 2);
}

TEST(PolledSource, ReadsThatHangDoNotStopThoseQueuedBehindThem) {
  std::promise<void> release;
  const std::shared_future<void> release_future = release.get_future();
  PolledSources sources(1h);
  for (const char* name : {"nfs", "rdma"}) {
    sources.add(name, {100ms}, [released = release_future](Poll& /*poll*/) {
      released.wait();
      return Status();
    });
  }
  sources.add("cpu", {100ms}, [calls = 0](Poll& poll) mutable {
    add(poll.samples, Metric::host_cpus, ++calls);
    return Status();
  });
  for (int tick = 1; tick <= 3; ++tick) {
    sources.begin(after_ms(1000 * tick));
    Frame frame;
    for (const TimePoint limit = Clock::now() + 30s;
         Clock::now() < limit && (frame.samples.empty() || frame.samples[0].value < tick);) {
      sources.wait(Clock::now() + 20ms);
      frame = {};
      sources.contribute(frame);
    }
    EXPECT_EQ(value_of(frame.samples, Metric::host_cpus), tick);
    EXPECT_EQ(frame.sources[0].state, SourceState::starting);
  }
  release.set_value();
}

}  // namespace
}  // namespace gpusleuth
