#include "sources/job/job_cgroup.hpp"
#include "sources/job/process_tree.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

// Above the kernel's highest, so that none is the test's own.
constexpr unsigned kJob = 5000001;
constexpr unsigned kChild = 5000002;
constexpr unsigned kStranger = 5000003;

class Job : public testing::Test {
 protected:
  void show(unsigned pid, unsigned parent, int cpu_seconds, int bytes = 0) const {
    files.write(
        fmt::format("proc/{}", pid),
        {{"stat", fmt::format("{} (job) R {} 0 0 0 0 0 0 0 0 0 {} 0 0 0 20 0 1 0 0", pid, parent, 100 * cpu_seconds)},
         {"statm", "100 50 10"},
         {"io", fmt::format("read_bytes: {}\nwrite_bytes: 0\n", bytes)}});
  }
  void end(unsigned pid) const { files.remove(fmt::format("proc/{}", pid)); }

  TempTree files;
  ProcessTree tree{files.root() / "proc", kJob};
};

TEST_F(Job, ANewChildCountsWholeAndAnAdoptedProcessFromNowOn) {
  show(kJob, 1, 10);
  show(kStranger, 1, 900);
  tree.read(0);
  show(kChild, kJob, 1);
  tree.adopt(kStranger);
  EXPECT_EQ(tree.read(1)[Signal::job_cores], 1);
  show(kStranger, 1, 902);
  EXPECT_EQ(tree.read(2)[Signal::job_cores], 2);
}

TEST_F(Job, ItsUseIsUnknownWhenAnOrphanEnds) {
  show(kJob, 1, 10);
  show(kChild, kJob, 50);
  tree.read(0);
  show(kJob, 1, 11);
  end(kChild);
  EXPECT_FALSE(tree.read(1).has(Signal::job_cores));
  show(kJob, 1, 12);
  EXPECT_EQ(tree.read(2)[Signal::job_cores], 1);
}

TEST_F(Job, AZombiesBytesAreNotCountedAgainWhenItIsReaped) {
  show(kJob, 1, 0);
  show(kChild, kJob, 0, 1000);
  tree.read(0);
  files.remove(fmt::format("proc/{}/io", kChild));
  tree.read(1);
  end(kChild);
  show(kJob, 1, 0, 1000);
  EXPECT_EQ(tree.read(2)[Signal::job_read_bytes], 0);
}

TEST_F(Job, AReusedNumberBringsNoStrangerIn) {
  show(kJob, 1, 0);
  show(kChild, 1, 0);
  show(kStranger, kChild, 0);
  tree.read(0);
  end(kChild);
  tree.read(1);
  show(kChild, kJob, 0);
  tree.read(2);
  EXPECT_TRUE(tree.contains(kChild));
  EXPECT_FALSE(tree.contains(kStranger));
}

TEST_F(Job, CountsOfTwoCgroupsGiveNoRate) {
  files.write("sys/fs/cgroup/cgroup.controllers", "cpu");
  files.write("proc/1/cgroup", "0::/a\n");
  files.write("proc/2/cgroup", "0::/b\n");
  files.write("sys/fs/cgroup/a/cpu.stat", "nr_periods 0\nnr_throttled 0\n");
  files.write("sys/fs/cgroup/b/cpu.stat", "nr_periods 500\nnr_throttled 400\n");
  JobCgroup cgroup(files.root());
  Values values;
  cgroup.read(1, kUnknown, "", values);
  cgroup.read(2, 1, "", values);
  EXPECT_FALSE(values.has(Signal::job_throttled));
  files.write("sys/fs/cgroup/b/cpu.stat", "nr_periods 510\nnr_throttled 402\n");
  cgroup.read(2, 1, "", values);
  EXPECT_EQ(values[Signal::job_throttled], 0.2);
}

}  // namespace
}  // namespace gpusleuth
