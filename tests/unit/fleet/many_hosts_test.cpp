// Reports on many hosts name the broken ones, and can draw any.

#include "doctor_support.hpp"
#include "model/readings/chart_data.hpp"
#include "outputs/reports/report.hpp"
#include "outputs/reports/report_phrases.hpp"

namespace gpusleuth {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// Sixteen kernel logs under pdsh's prefixes. Xid 13 is an application's, and no fault.
Report judge_hosts(const std::set<int>& broken) {
  std::string paste;
  for (int host = 1; host <= 16; ++host) {
    paste += fmt::format("n{}: [5.0] NVRM: Xid (PCI:0000:3b:00): {}, pid=7\n", host, broken.contains(host) ? 79 : 13);
  }
  return judge(paste);
}

TEST(ManyHosts, TheHeadlineNamesTheBrokenOnes) {
  EXPECT_EQ(headline(judge_hosts({14})), "the trouble is on n14; look at the gpu layer first");
  EXPECT_EQ(name_faulty_hosts(judge_hosts({})), "");
  EXPECT_EQ(name_faulty_hosts(judge_hosts({2, 3})), "n2 and n3");
  EXPECT_EQ(name_faulty_hosts(judge_hosts({2, 3, 4, 5})), "n2, n3, n4 and n5");
  EXPECT_EQ(name_faulty_hosts(judge_hosts({2, 3, 4, 5, 6})), "n2, n3, n4 and 2 more");
}

TEST(ManyHosts, TextAndMarkdownPutTheBrokenOneFirst) {
  const Report report = judge_hosts({14});
  EXPECT_THAT(report_as_text(report, {}), StartsWith("CRITICAL  16 hosts: the trouble is on n14;"));
  const std::string markdown = report_as_markdown(report);
  EXPECT_THAT(markdown, HasSubstr("**CRITICAL**: 16 hosts: the trouble is on n14;"));
  EXPECT_THAT(markdown, HasSubstr("### critical: n14, GPU"));
  EXPECT_EQ(markdown.find("## Host"), markdown.find("## Host n14"));
}

// Each host's GPU is at 60 C, but the last one's is at 90 C in the last reading.
ChartData timeline_of(int hosts) {
  ChartDataBuilder maker;
  for (int host = 1; host <= hosts; ++host) {
    const auto gpu = std::make_shared<Entity>(Entity{EntityKind::gpu, fmt::format("n{:05}", host), "0"});
    for (const double time : {0.0, 500.0, 1000.0}) {
      Point point{time, gpu};
      point.values[Signal::gpu_temp] = host == hosts && time == 1000 ? 90 : 60;
      maker.observe(point);
    }
  }
  return maker.make(false);
}

TEST(ManyHosts, AChartTradesStepsForRows) {
  EXPECT_EQ(timeline_of(128).step, 1);
  const ChartData timeline = timeline_of(1600);
  ASSERT_EQ(timeline.tracks.size(), 1600U);
  EXPECT_EQ(timeline.step, 8);
  EXPECT_EQ(timeline.problem, "");
  EXPECT_EQ(timeline.tracks.front().columns.at("temperature").back(), 60);
  EXPECT_EQ(timeline.tracks.back().columns.at("temperature").back(), 90);
}

TEST(ManyHosts, AChartSaysWhatItLeavesOut) {
  const ChartData timeline = timeline_of(8200);
  EXPECT_EQ(timeline.tracks.size(), 8192U);
  EXPECT_EQ(timeline.size, 32U);
  EXPECT_EQ(timeline.problem, "Only the first 8192 GPUs, hosts and disks are drawn.");
}

}  // namespace
}  // namespace gpusleuth
