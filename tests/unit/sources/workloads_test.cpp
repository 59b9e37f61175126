// Jobs as the agent follows them, on made-up frames.

#include <malloc.h>

#include "agent/node/node_watch.hpp"
#include "analysis/live/tenancy.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

class Jobs : public testing::Test {
 protected:
  struct Load {
    unsigned job = 0;
    double utilization = 98;
    unsigned step = 0;
  };

  // One second in which each GPU runs one process.
  void run(const std::vector<Load>& loads) {
    ++second;
    frame = {.time = 1767225600.0 + second};
    frame.tick = TimePoint(std::chrono::seconds(second));
    std::map<uint32_t, ProcessOwner> owners;
    const std::map<PodName, PodDetails> pods;
    for (const Load& load : loads) {
      const unsigned pid = (load.job * 10) + load.step;
      owners[pid] = {true, std::to_string(load.job), std::to_string(load.step)};
      Gpu& gpu = frame.gpus.emplace_back();
      gpu.index = frame.gpus.size() - 1;
      gpu.state = GpuState::up;
      gpu.identity[Attribute::model] = "NVIDIA H100 80GB HBM3";
      gpu.readings.set(Field::gpu_util, load.utilization);
      gpu.readings.set(Field::power, 120 + (5 * load.utilization) + (second % 7));
      gpu.readings.set(Field::fb_used, 60000);
      gpu.processes = {{.pid = pid, .memory_bytes = 6e10}};
      assign_tenants(gpu, {owners, {}, pods});
    }
    watch.observe(frame);
    watch.judge(frame, false);
    watch.annotate(frame);
  }

  [[nodiscard]] std::vector<std::string> stragglers() const {
    std::vector<std::string> found;
    for (const Sample& sample : frame.samples) {
      if (sample.metric == Metric::finding && sample.labels.front() == "cause.straggler") {
        found.push_back(sample.labels.back());
      }
    }
    return found;
  }

  TempTree tree;
  LiveState board{{}};
  NodeWatch watch{SamplingSettings{.root = tree.root().path()}, board};
  Frame frame;
  int second = 0;
};

TEST_F(Jobs, OnlyTheGpusOfOneJobAndStepArePeers) {
  while (second < 600) {
    run({{1}, {1}, {1}, {2, 55}});
  }
  EXPECT_THAT(stragglers(), testing::IsEmpty());
  while (second < 900) {
    run({{4, 98, 0}, {4, 98, 1}, {4, 98, 2}, {4, 55, 3}});
  }
  EXPECT_THAT(stragglers(), testing::IsEmpty());
  while (second < 1500) {
    run({{3}, {3}, {3}, {3, 55}});
  }
  EXPECT_THAT(stragglers(), testing::ElementsAre("job 3"));
}

TEST_F(Jobs, MemoryStaysFlatOver100000ShortOnes) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer has an allocator of its own";
#endif
  unsigned job = 0;
  const auto held_after = [&](unsigned last) {
    while (job < last) {
      run({{++job}, {++job}, {++job}, {++job}, {++job}, {++job}, {++job}, {++job}});
    }
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<double>(heap.uordblks + heap.hblkhd);
  };
  const double early = held_after(20'000);
  // Under two bytes a job.
  EXPECT_NEAR(held_after(100'000), early, 150'000);
  EXPECT_LT(frame.samples.size(), 1100);
}

}  // namespace
}  // namespace gpusleuth
