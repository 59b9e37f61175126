// Flame graphs, timelines and exports of made-up profiles.

#include <nlohmann/json.hpp>

#include <random>

#include "support.hpp"
#include "views/exports.hpp"
#include "views/flame_graph_maker.hpp"
#include "views/nested_spans.hpp"
#include "views/page_data.hpp"

namespace gpusleuth::views {
namespace {

using Kind = ProfileName::Kind;
using testing::ElementsAre;

// Times are in microseconds.
struct MadeUp {
  Profile profile{.threads = {{}}};

  NameId name(Kind kind, const std::string& text) {
    profile.names.push_back({kind, text});
    return static_cast<NameId>(profile.names.size() - 1);
  }
  MadeUp& span(Kind kind, const std::string& text, Nanoseconds start, Nanoseconds end) {
    profile.threads[0].spans.push_back({1000 * start, 1000 * end, name(kind, text)});
    return *this;
  }
  MadeUp& kernel(unsigned gpu, const std::string& text, Nanoseconds start, Nanoseconds end) {
    profile.gpus.resize(std::max<size_t>(profile.gpus.size(), gpu + 1));
    profile.gpus[gpu].index = gpu;
    profile.gpus[gpu].activities.push_back({1000 * start, 1000 * end, name(Kind::gpu_work, text)});
    return *this;
  }
  [[nodiscard]] ProfileSummary summary() const { return {.timelines = {std::make_shared<const Profile>(profile)}}; }
};

std::string folded(const ProfileSummary& summary) {
  std::string text;
  write_folded_stacks(flame_graph_of(summary), [&](std::string_view piece) { text += piece; });
  return text;
}

TEST(NestedSpans, ARangeStaysWholeAndTheCallsThatOpenAndCloseItAreSplit) {
  MadeUp made;
  made.span(Kind::python, "enter", 0, 2).span(Kind::annotation, "range", 1, 9).span(Kind::python, "exit", 8, 10);
  std::vector<std::string> pieces;
  for (const auto& [span, depth] : nest_spans(made.profile, made.profile.threads[0])) {
    pieces.push_back(
        fmt::format("{} {} {}-{}", depth, made.profile.names[span.name].text, span.start / 1000, span.end / 1000));
  }
  EXPECT_THAT(pieces, ElementsAre("0 enter 0-1", "0 range 1-9", "1 enter 1-2", "1 exit 8-9", "0 exit 9-10"));
}

TEST(NestedSpans, AnySpansComeOutNestedAndKeepTheirTime) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    MadeUp made;
    for (int count = 0; count < 20; ++count) {
      const auto start = static_cast<Nanoseconds>(random() % 30);
      made.span(static_cast<Kind>(random() % 4), "", start, start + static_cast<Nanoseconds>(random() % 15));
    }
    std::vector<HostSpan>& spans = made.profile.threads[0].spans;
    std::ranges::stable_sort(spans, {}, [](const HostSpan& span) { return std::pair(span.start, -span.end); });
    std::vector<Nanoseconds> lengths(spans.size());
    std::vector<HostSpan> stack;
    for (const auto& [span, depth] : nest_spans(made.profile, made.profile.threads[0])) {
      ASSERT_LE(depth, stack.size()) << seed;
      ASSERT_TRUE(depth == stack.size() || stack[depth].end <= span.start) << seed;
      stack.resize(depth);
      ASSERT_TRUE(stack.empty() || (stack.back().start <= span.start && span.end <= stack.back().end)) << seed;
      stack.push_back(span);
      lengths[span.name] += span.end - span.start;
    }
    for (const HostSpan& span : spans) {
      ASSERT_EQ(lengths[span.name], span.end - span.start) << seed;
    }
  }
}

TEST(NestedSpans, SpansThatAllCrossDoNotMultiply) {
  MadeUp made;
  for (Nanoseconds start = 0; start < 2000; ++start) {
    made.span(Kind::python, "", start, start + 400);
  }
  EXPECT_LE(nest_spans(made.profile, made.profile.threads[0]).size(), 7000);
}

TEST(FlameGraphs, OnlyTheTimeInWhichTheGpuDoesNotComputeIsMarked) {
  MadeUp made;
  made.span(Kind::python, "train.py(1): main", 0, 200)
      .span(Kind::annotation, "ProfilerStep#1", 5, 150)
      .span(Kind::operation, "aten::item", 10, 50)
      .span(Kind::python, "train.py(9): load", 50, 80)
      .kernel(0, "gemm", 10, 50)
      .kernel(0, "ncclKernel", 80, 95)
      .kernel(0, "gemm", 90, 110);
  EXPECT_EQ(folded(made.summary()),
            "main thread;train.py(1): main 20\n"
            "main thread;train.py(1): main;[GPU not computing] 10\n"
            "main thread;train.py(1): main;aten::item 40\n"
            "main thread;train.py(1): main;train.py(9): load;[GPU not computing] 30\n");
}

TEST(FlameGraphs, TheGpusOfOneProcessCountByTheirMean) {
  MadeUp made;
  made.span(Kind::operation, "op", 0, 100).kernel(0, "gemm", 0, 100).kernel(1, "gemm", 0, 20);
  EXPECT_EQ(folded(made.summary()), "main thread;op 60\nmain thread;op;[GPU not computing] 40\n");
}

TEST(FlameGraphs, ARankWhoseGpuIsLackingIsLeftOut) {
  ProfileSummary summary = MadeUp().span(Kind::operation, "op", 0, 9).kernel(0, "gemm", 0, 9).summary();
  summary.timelines.push_back(MadeUp().span(Kind::operation, "op", 0, 100).summary().timelines[0]);
  EXPECT_EQ(folded(summary), "main thread;op 9\n");
}

TEST(FlameGraphs, WithoutAGpuNothingIsMarkedAndNoNameBreaksTheFormat) {
  EXPECT_EQ(folded(MadeUp().span(Kind::annotation, "a;b\nstep 12", 0, 7).summary()), "main thread;a,b?step_12 7\n");
}

TEST(FlameGraphs, SampledStacksTakeThePlaceOfTheTimelines) {
  ProfileSummary summary = MadeUp().span(Kind::operation, "op", 0, 100).summary();
  summary.sampled_stacks = {{{"ranks"}, {"a.py(2): f", true}}, {{}, {0, 1, 2, 0.5}}, true};
  EXPECT_EQ(folded(summary), "ranks;a.py(2): f 1500000\nranks;a.py(2): f;[GPU not computing] 500000\n");
  summary.timelines.clear();
  const auto data = page_data(summary);
  EXPECT_EQ(data["flame"]["is_sampled"], true);
  EXPECT_FALSE(data.contains("timeline"));
}

TEST(PageData, TheSmallestFramesCountAsTheirCallersTime) {
  const FlameGraph graph{{{"root"}, {"large"}, {"small"}}, {{}, {0, 1, 9e-9, 0}, {0, 2, 3e-9, 1e-9}}, true};
  const auto data = flame_data(graph, 2);
  EXPECT_EQ(data["names"].dump(), R"([["root",false],["large",false]])");
  EXPECT_EQ(data["nodes"], "AADBBBJA");
}

TEST(PageData, PastTheLimitShortEventsAreJoinedAndLongOnesStay) {
  MadeUp made;
  for (Nanoseconds time = 0; time < 2000; time += 2) {
    made.span(Kind::operation, "short", time, time + 1);
  }
  made.span(Kind::operation, "long", 2000, 3000);
  const auto row_of = [](const auto& data) -> std::string { return data["ranks"][0]["threads"][0]["rows"][0]; };
  const auto whole = timeline_data(made.summary(), 1001);
  const auto coarse = timeline_data(made.summary(), 100);
  EXPECT_EQ(whole["grain"], 0);
  EXPECT_EQ(coarse["grain"], 32'000);
  EXPECT_EQ(coarse["names"], whole["names"]);
  EXPECT_LT(row_of(coarse).size(), row_of(whole).size() / 5);
}

TEST(Alignment, TracesShareAClockOnlyIfTheyOverlap) {
  const auto origins = [](Nanoseconds second_start) {
    const std::array profiles{MadeUp().span(Kind::operation, "op", 10, 100).summary().timelines[0],
                              MadeUp().span(Kind::operation, "op", second_start, 500).summary().timelines[0]};
    const Alignment job = align(profiles);
    return std::pair(job.parts[0].origin / 1000, job.parts[1].origin / 1000);
  };
  EXPECT_THAT(origins(50), testing::Pair(10, 10));
  EXPECT_THAT(origins(200), testing::Pair(10, 200));
}

}  // namespace
}  // namespace gpusleuth::views
