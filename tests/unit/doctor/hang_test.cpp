#include <gtest/gtest.h>

#include "analysis/hangs/hang_detector.hpp"
#include "base/text.hpp"
#include "formats/joblog/stack_lines.hpp"
#include "formats/system/socket_table.hpp"
#include "launch/output_ring.hpp"

namespace gpusleuth::analysis {
namespace {

using StandstillKind = Standstill::Kind;
using ReportState = StackReport::State;

CodeLocation own_frame(unsigned line, std::string function = "main") {
  return {"/app/train.py", line, std::move(function)};
}
CodeLocation installed(std::string_view file, std::string function) {
  return {fmt::format("/env/lib/python3.12/site-packages/{}", file), 7, std::move(function)};
}
Stack in_collective(std::string name, CodeLocation caller = own_frame(20)) {
  return {installed("torch/distributed/distributed_c10d.py", std::move(name)), std::move(caller)};
}

ProcessSample process(unsigned pid, unsigned parent, std::string variables, Stack stack = {own_frame(1)}) {
  std::ranges::replace(variables, ' ', '\0');
  return {.pid = pid,
          .parent = parent,
          .is_python = true,
          .variables = read_rank_variables(variables),
          .stacks = {std::move(stack)}};
}

ProcessSample rank(unsigned number, unsigned world_size, Stack stack, double cores = 0) {
  ProcessSample sample =
      process(100 + number, 1, fmt::format("RANK={} WORLD_SIZE={}", number, world_size), std::move(stack));
  sample.cores = sample.main_cores = cores;
  return sample;
}

Point gpu_point(unsigned index, double utilization, double memory, double watts) {
  Point point{0, std::make_shared<const Entity>(Entity{.name = std::to_string(index), .model = "NVIDIA H100"})};
  point.values[Signal::gpu_util] = utilization;
  point.values[Signal::memory_util] = memory;
  point.values[Signal::power] = watts;
  return point;
}
Point working_gpu(unsigned index) { return gpu_point(index, 99, 45, 640); }
Point spinning_gpu(unsigned index) { return gpu_point(index, 100, 0, 122); }
Point idle_gpu(unsigned index) { return gpu_point(index, 0, 0, 110); }

// A job that is sampled once a second.
class SampledJob {
 public:
  explicit SampledJob(std::optional<double> limit = std::nullopt) : detector(limit) {}

  std::optional<Standstill> stay(int seconds) {
    std::optional<Standstill> standstill;
    for (int second = 0; second < seconds; ++second) {
      ++sample.time;
      standstill = detector.observe(sample);
    }
    return standstill;
  }

  std::optional<StandstillKind> kind_after(int seconds) {
    const std::optional<Standstill> standstill = stay(seconds);
    return standstill ? std::optional(standstill->kind) : std::nullopt;
  }

  SampledJob& step(int count = 5) {
    for (int done = 0; done < count; ++done) {
      ++sample.step_lines;
      stay(1);
    }
    return *this;
  }

  HangDetector detector;
  JobSample sample{.root = 1};
};

SampledJob sampled_job_of(std::vector<ProcessSample> processes, std::vector<Point> gpus = {}) {
  SampledJob job;
  job.sample.processes = std::move(processes);
  job.sample.gpus = std::move(gpus);
  job.step();
  return job;
}

TEST(Hang, ComesAfter100SecondsOrThreeOfTheJobsOwnPauses) {
  SampledJob job = sampled_job_of({rank(0, 2, in_collective("all_reduce")), rank(1, 2, {own_frame(9, "read")})});
  EXPECT_EQ(job.kind_after(99), std::nullopt);
  EXPECT_EQ(job.kind_after(1), StandstillKind::hang);
  job.step(1);
  EXPECT_TRUE(job.detector.has_recovered());
  EXPECT_EQ(job.kind_after(299), std::nullopt);
  EXPECT_EQ(job.kind_after(1), StandstillKind::hang);
}

TEST(Hang, NeedsSteadyStepsUnlessTheUserGivesALimit) {
  for (const auto& [limit, kind] :
       {std::pair(std::optional<double>(), StandstillKind::doubtful), {30, StandstillKind::hang}}) {
    SampledJob job(limit);
    job.sample.processes = {rank(0, 2, in_collective("barrier")), rank(1, 2, {own_frame(9)})};
    EXPECT_EQ(job.kind_after(3600), kind);
  }
}

TEST(Hang, ASilentJobShowsItsStepsByReturningToItsStacks) {
  SampledJob job;
  for (unsigned second = 0; second < 12; ++second) {
    job.sample.processes = {process(5, 1, "", {own_frame(10 + (second % 2))})};
    job.stay(1);
  }
  EXPECT_EQ(job.kind_after(100), StandstillKind::hang);
}

TEST(Hang, TimeInWhichWeWereStoppedDoesNotCount) {
  SampledJob job = sampled_job_of({process(5, 1, "")});
  job.sample.time += 3600;
  EXPECT_EQ(job.kind_after(10), std::nullopt);
}

TEST(Hang, RanksThatSpinAtAnyLineWaitForTheOneWhoseGpuIsIdle) {
  SampledJob job = sampled_job_of(
      {rank(0, 3, {own_frame(30)}, 2), rank(1, 3, {own_frame(9, "read")}), rank(2, 3, {own_frame(30)}, 2)},
      {working_gpu(0), working_gpu(1), working_gpu(2)});
  EXPECT_EQ(job.kind_after(3600), std::nullopt);
  EXPECT_FALSE(job.detector.needs_processes(job.sample));
  job.sample.gpus = {spinning_gpu(0), idle_gpu(1), spinning_gpu(2)};
  const Standstill hang = job.stay(100).value();
  EXPECT_EQ(hang.kind, StandstillKind::hang);
  ASSERT_EQ(hang.stacks.size(), 2);
  EXPECT_EQ(std::pair(hang.stacks[0].ranks, hang.stacks[0].state), std::pair(std::vector{1U}, ReportState::asleep));
  EXPECT_EQ(std::pair(hang.stacks[1].ranks, hang.stacks[1].state),
            std::pair(std::vector{0U, 2U}, ReportState::waiting));
}

TEST(Hang, WhatMayBeWorkIsNeverSure) {
  const ProcessSample waiter = rank(0, 2, in_collective("barrier"), 1);
  ProcessSample loader = process(7, 101, "RANK=1 WORLD_SIZE=2");
  loader.cores = 1;
  ProcessSample unread = rank(1, 2, {});
  unread.stacks.clear();
  const std::map<std::string, std::vector<ProcessSample>> cases{
      {"a rank computes", {waiter, rank(1, 2, {own_frame(9)}, 1)}},
      {"a rank wakes up", {waiter, rank(1, 2, {own_frame(9)}, 1e-5)}},
      {"a loader computes", {waiter, rank(1, 2, {own_frame(9)}), loader}},
      {"a rank is on another node", {waiter}},
      {"a stack cannot be read", {waiter, unread}},
  };
  for (const auto& [name, processes] : cases) {
    EXPECT_EQ(sampled_job_of(processes, {spinning_gpu(0), idle_gpu(1)}).kind_after(3600), StandstillKind::doubtful)
        << name;
  }
  SampledJob job = sampled_job_of({waiter, rank(1, 2, {own_frame(9)})});
  job.sample.has_unseen_gpu = true;
  EXPECT_EQ(job.kind_after(3600), StandstillKind::doubtful);
}

TEST(Hang, ACheckpointIsNoneUnlessAllRanksWaitInDifferentCollectives) {
  const CodeLocation saving = own_frame(40, "save_checkpoint");
  SampledJob job = sampled_job_of({rank(0, 2, {saving}), rank(1, 2, in_collective("all_reduce"))});
  EXPECT_EQ(job.kind_after(599), std::nullopt);
  EXPECT_EQ(job.kind_after(3600), StandstillKind::long_phase);
  job.sample.processes[0] = rank(0, 2, in_collective("all_gather", saving));
  EXPECT_EQ(job.kind_after(101), StandstillKind::hang);
}

TEST(Hang, RanksThatDieOfATimeoutHaveNotGoneOn) {
  SampledJob job = sampled_job_of({rank(0, 2, in_collective("all_reduce")), rank(1, 2, {own_frame(9)})});
  job.stay(100);
  job.sample.has_printed = true;
  job.stay(60);
  job.sample.processes[0].stacks = {{}};
  job.stay(2);
  job.sample.processes.erase(job.sample.processes.begin());
  job.stay(30);
  EXPECT_FALSE(job.detector.has_recovered());
}

TEST(Hang, WithCountedStepsABackgroundThreadsOutputIsNoProgress) {
  SampledJob job = sampled_job_of({process(5, 1, "")});
  job.sample.has_printed = true;
  EXPECT_EQ(job.kind_after(200), std::nullopt);
  job.sample.steps = 50;
  EXPECT_EQ(job.kind_after(101), StandstillKind::hang);
}

std::string numbers_of(const std::vector<ProcessSample>& processes) {
  const JobRanks job = find_ranks(processes);
  std::string text;
  for (const Rank& one : job.ranks) {
    text += fmt::format("{}={} ", one.process->pid, one.number ? std::to_string(*one.number) : "?");
  }
  return fmt::format("{}of {}, ended {}", text, job.world_size, join(job.ended, ","));
}

TEST(Ranks, AreFoundBelowEachLauncher) {
  const std::string task = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2";
  const std::string second = task + " RANK=4 LOCAL_RANK=1 LOCAL_WORLD_SIZE=3 WORLD_SIZE=6";
  EXPECT_EQ(numbers_of({process(2, 1, task, {installed("torch/distributed/launcher/api.py", "launch_agent")}),
                        process(3, 2, task + " RANK=3 LOCAL_RANK=0 LOCAL_WORLD_SIZE=3 WORLD_SIZE=6"),
                        process(4, 2, second), process(5, 4, second)}),
            "3=3 4=4 of 6, ended 5");
  // Lightning's first process has no variables, and neither has its loader.
  EXPECT_EQ(numbers_of({process(2, 1, ""), process(3, 2, "LOCAL_RANK=1 NODE_RANK=1 WORLD_SIZE=4"), process(4, 2, "")}),
            "2=2 3=3 of 4, ended ");
  const Stack spawns{installed("torch/multiprocessing/spawn.py", "ProcessContext.join")};
  EXPECT_EQ(numbers_of({process(2, 1, task, spawns), process(3, 2, task), process(4, 2, task),
                        process(5, 2, task, {{"/usr/lib/python3.12/multiprocessing/resource_tracker.py", 1, "main"}})}),
            "3=? 4=? of 4, ended ");
  EXPECT_EQ(
      numbers_of({process(2, 1, "SLURM_PROCID=0 SLURM_NTASKS=8"), process(3, 2, "SLURM_PROCID=0 SLURM_NTASKS=8")}),
      "2=? of 0, ended ");
}

TEST(FrameRoles, TellAPhaseFromWhatOnlySoundsLikeOne) {
  const std::vector<std::pair<CodeLocation, FrameRole>> cases{
      {installed("transformers/trainer.py", "Trainer._save_checkpoint"), FrameRole::checkpoint},
      {installed("transformers/trainer.py", "Trainer._maybe_log_save_evaluate"), FrameRole::none},
      {installed("torch/utils/checkpoint.py", "CheckpointFunction.backward"), FrameRole::none},
      {installed("torch/_dynamo/convert_frame.py", "_compile"), FrameRole::compilation},
      {installed("torch/_dynamo/eval_frame.py", "compile_wrapper"), FrameRole::none},
      {installed("jax/_src/compiler.py", "backend_compile_and_load"), FrameRole::compilation},
      {own_frame(1, "run_validation"), FrameRole::evaluation},
      {own_frame(1, "train_and_evaluate"), FrameRole::none},
      {own_frame(1, "retrieve_values"), FrameRole::none},
  };
  for (const auto& [frame, role] : cases) {
    EXPECT_EQ(role_of(frame, false), role) << frame.to_text();
  }
  EXPECT_EQ(role_of(own_frame(1), true, "total += loss.item()"), FrameRole::device);
  EXPECT_EQ(role_of(own_frame(1), true, "x = f()  # not input()"), FrameRole::none);
}

TEST(FrameRoles, AWaitingLoopDoesNothingElseAndHasNoDeadline) {
  const auto waits = [](std::string_view source, unsigned line) {
    return is_in_waiting_loop(split_lines(source), line);
  };
  EXPECT_TRUE(waits("while not ready():\n  time.sleep(1)  # poll\n\ngo()", 2));
  EXPECT_FALSE(waits("while more():\n  time.sleep(1)\n\n  work()", 2));
  EXPECT_FALSE(waits("while time.time() < end: pass", 1));
  EXPECT_FALSE(waits("while waiting: pass\nwork()", 2));
  EXPECT_FALSE(waits("", 3));
}

TEST(StackLines, AreReadBackBehindAnyPrefix) {
  const StackReport report{.time = 1767225600,
                           .host = "n1",
                           .ranks = {0, 2, 3},
                           .world_size = 16,
                           .state = ReportState::in_collective,
                           .collective = "all_reduce",
                           .seconds = 100,
                           .frames = {{"/my code/a.py", 7, "A.f"}, {"<frozen runpy>", 0, "<module>"}},
                           .source_line = "x = a | b"};
  const std::string line =
      "gpusleuth: 2026-01-01T00:00:00Z n1: ranks 0,2-3 of 16, in all_reduce for 100 s, at /my code/a.py:7 in A.f <- "
      "<frozen runpy> in <module> | x = a | b";
  EXPECT_EQ(write_stack_lines({&report, 1}), line + "\n");
  const StackReport read = parse_stack_line("3: 50%| " + line).value();
  EXPECT_TRUE(read.is_at_same_place(report));
  EXPECT_EQ(write_stack_lines({&read, 1}), line + "\n");
  for (const std::string_view ranks : {"0-4000000000", "3-1", "2,1", "4294967296"}) {
    EXPECT_FALSE(parse_stack_line(fmt::format("gpusleuth: 2026-01-01T00:00:00Z n1: ranks {}, asleep for 9 s", ranks)));
  }
}

TEST(SocketTable, GivesTheAddressAtWhichEachListenerIsReached) {
  const auto row = [](std::string_view address, std::string_view state) {
    return fmt::format("0: {}:6D7C 00000000:0000 {} 0:0 00:0 0 1000 0 4711 1\n", address, state);
  };
  std::vector<std::string> found;
  for (const ListeningSocket& socket : parse_listening_sockets(row("0100007F", "01") + row("0200007F", "0A") +
                                                               row(std::string(32, '0'), "0A") + row("xyz", "0A"))) {
    found.push_back(fmt::format("{} {} {}", socket.address, socket.port, socket.inode));
  }
  EXPECT_EQ(found, (std::vector<std::string>{"127.0.0.2 28028 4711", "::1 28028 4711"}));
}

TEST(OutputRing, KeepsTheNewestBytesAndTellsOfALoss) {
  OutputRing ring;
  std::string bytes;
  ring.append("first");
  EXPECT_FALSE(ring.fetch(bytes));
  EXPECT_EQ(bytes, "first");
  const std::string newest = std::string(OutputRing::kCapacity - 4, 'x') + "last";
  ring.append("lost" + newest);
  EXPECT_TRUE(ring.fetch(bytes));
  EXPECT_TRUE(bytes == newest);
  EXPECT_FALSE(ring.fetch(bytes));
  EXPECT_EQ(bytes, "");
}

}  // namespace
}  // namespace gpusleuth::analysis
