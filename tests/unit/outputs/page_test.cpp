#include "analysis/cost/cost_meter.hpp"
#include "analysis/live/group_watch.hpp"
#include "formats/settings/exporter_config.hpp"
#include "model/readings/chart_data.hpp"
#include "property.hpp"
#include "server/routes.hpp"
#include "support.hpp"
#include "terminal/top_layout.hpp"

namespace gpusleuth {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Point point(Entity entity, double time, std::initializer_list<std::pair<Signal, double>> values) {
  Point made{time, std::make_shared<Entity>(std::move(entity))};
  for (const auto& [signal, value] : values) {
    made.values[signal] = value;
  }
  return made;
}

Entity gpu0() { return {EntityKind::gpu, "", "0", "H100"}; }

std::string drawn(const ChartData& timeline, std::string_view key) {
  std::string text;
  for (const float value : timeline.tracks.at(0).columns.at(key)) {
    text += std::isnan(value) ? "_ " : fmt::format("{:g} ", value);
  }
  return text;
}

TEST(ChartData, TakesMeansOfSharesAndPeaksOfHeat) {
  ChartDataBuilder maker(101, 105, 2);
  for (int time = 90; time < 110; ++time) {
    maker.observe(point(gpu0(), time, {{Signal::graphics_active, time % 2}, {Signal::gpu_temp, 60 + (time % 2)}}));
  }
  const ChartData timeline = maker.make(true);
  EXPECT_EQ(timeline.start, 100);
  EXPECT_EQ(drawn(timeline, "utilization"), "50 50 50 ");
  EXPECT_EQ(drawn(timeline, "temperature"), "61 61 61 ");
}

TEST(ChartData, BridgesTheRhythmOfASourceButNoGap) {
  ChartDataBuilder maker(0, 16, 100);
  for (const int time : {0, 2, 4, 6, 14, 16}) {
    maker.observe(point(gpu0(), time, {{Signal::power, time}}));
  }
  EXPECT_EQ(drawn(maker.make(true), "power"), "0 2 2 4 4 6 6 _ _ _ _ _ _ _ 14 16 16 ");
}

TEST(ChartData, ADiskThatIsLeftOutRestsOnlyInOurOwnReadings) {
  ChartDataBuilder maker(0, 29, 3);
  for (int time = 0; time < 20; ++time) {
    maker.observe(point({EntityKind::host}, time, {{Signal::cpu_busy, 0.5}}));
  }
  maker.observe(point({EntityKind::disk, "", "sda"}, 3, {{Signal::disk_read_bytes, 1000}}));
  maker.observe(point({EntityKind::disk, "", "sdb"}, 3, {{Signal::disk_read_bytes, 500}}));
  EXPECT_EQ(drawn(maker.make(true), "disk_read"), "100 0 _ ");
  EXPECT_EQ(drawn(maker.make(false), "disk_read"), "1000 _ _ ");
}

TEST(Property, AGrowingTimelineIsBoundedAndKeepsThePeak) {
  EXPECT_TRUE(holds([](const std::vector<uint16_t>& steps) {
    ChartDataBuilder maker;
    double time = 1e9;
    maker.observe(point(gpu0(), time, {{Signal::gpu_temp, 0}}));
    float peak = 0;
    for (const uint16_t step : steps) {
      maker.observe(point(gpu0(), time += step, {{Signal::gpu_temp, step % 100}}));
      peak = std::max(peak, static_cast<float>(step % 100));
    }
    const ChartData timeline = maker.make(false);
    const std::vector<float>& column = timeline.tracks.at(0).columns.at("temperature");
    return column.size() <= 1024 && std::ranges::max(column) == peak && !std::isnan(column.back());
  }));
}

TEST(PageRoutes, AnswerNoOtherMachineWhateverItsHostHeaderSays) {
  Routes routes;
  const HttpRequest remote{"GET", "/api/v1/now", "", "localhost:9400", false};
  EXPECT_EQ(routes.answer(remote).status, 403);
  EXPECT_EQ(routes.largest_body({"POST", "/api/v1/doctor", "", "localhost", false}), 4096);
  EXPECT_TRUE(Routes(PageAccess::all).answer(remote).later);
}

TEST(CostMeter, SplitsThePriceByUse) {
  CostMeter meter({{"", 3600}});
  const auto pass = [&](double time, double util, double memory) {
    meter.observe(point(gpu0(), time, {{Signal::gpu_util, util}, {Signal::fb_used, memory}}));
  };
  pass(0, 0, 4);
  pass(10, 0, 4);
  meter.learn({.entities = {{.entity = gpu0(), .lost_share = 0.25}}});
  pass(30, 75, 9000);
  pass(90000, 75, 9000);
  const GpuSpending spent = meter.of("0").value_or(GpuSpending());
  // The sample after the gap stands for one usual step, as in every bill.
  EXPECT_THAT((std::array{spent.free, spent.wasted, spent.working}), ElementsAre(10, 8.25, 24.75));
}

// The changes that these readings of power bring, one a second, with 0 for none.
std::string changes_of(const std::string& settings, const std::vector<double>& watts) {
  GroupWatch watch;
  watch.set_groups(
      parse_exporter_config("watch_groups: [{name: a, limits: {power: 250}, " + settings + "}]", "c").value().groups);
  std::string changes;
  Frame frame;
  frame.gpus.emplace_back().index = 0;
  for (const double power : watts) {
    frame.tick += 1s;
    frame.gpus[0].readings.set(Field::power, power > 0 ? std::optional(power) : std::nullopt);
    const auto outcome = watch.observe(frame);
    changes += outcome.changes.empty() ? '.' : (outcome.changes[0].holds ? 'F' : 'R');
  }
  return changes;
}

TEST(WatchGroups, FireOnceAndClearOnlyOnReadings) {
  EXPECT_EQ(changes_of("clear_after: 0s", {250, 251, 260, 250}), ".F.R");
  EXPECT_EQ(changes_of("for: 2s", {300, 300, 200, 300, 300, 300}), ".....F");
  EXPECT_EQ(changes_of("clear_after: 2s", {300, 200, 300, 200, 200, 200}), "F....R");
  EXPECT_EQ(changes_of("clear_after: 0s", {300, 0, 0, 200}), "F..R");
  EXPECT_EQ(changes_of("interval: 3s", {200, 300, 200, 200, 300, 300, 300}), "......F");
  EXPECT_EQ(changes_of("gpus: [1, 2]", {300, 300}), "..");
}

TEST(WatchGroups, SayWhatTheyCannotWatch) {
  GroupWatch watch;
  watch.set_groups({{.name = "a", .gpus = {"9"}, .limits = {{Field::power, {}, 1}}}});
  EXPECT_THAT(watch.observe({}).warnings, IsEmpty());
  EXPECT_THAT(watch.observe({.tick = TimePoint(1min)}).warnings,
              ElementsAre(HasSubstr("names GPU 9"), HasSubstr("is not checked")));
  EXPECT_THAT(watch.observe({.tick = TimePoint(2min)}).warnings, IsEmpty());
}

TEST(WatchGroups, NameTheMistakeAndItsLine) {
  for (const auto& [group, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"{name: a}", "needs a name, and fields or limits"},
           {"{name: a, limit: {power: 1}}", "did you mean limits"},
           {"{name: a, limits: {temprature: 1}}", "did you mean temperature"},
           {"{name: a, limits: {temperature: 194 F}}", "not a number in C"},
           {"{name: a, limits: {1002: 80}}", "goes from 0 to 1"},
           {"{name: a, limits: {power: {min: 2, max: 1}}}", "a min below a max"},
           {"{name: a, limits: {power: 1, 155: 2}}", "set twice"},
           {"{name: a, fields: power, interval: 1000}", "needs a unit"},
           {"{name: a, fields: power, interval: 10ms}", "shortest interval"},
           {"{name: a, fields: power, gpus: 3-1}", "not an index"},
           {"{name: a, fields: power, gpus: []}", "is empty"},
           {"{name: a, fields: power, severity: high}", "not info, warning or critical"},
       }) {
    const auto config = parse_exporter_config(fmt::format("version: 1\nwatch_groups:\n- {}\n", group), "c.yml");
    ASSERT_FALSE(config) << group;
    EXPECT_THAT(config.error().message, testing::AllOf(HasSubstr("c.yml:3"), HasSubstr(message)));
  }
}

TEST(Top, ClipsByCellsAndPassesNoControlCharacter) {
  EXPECT_EQ(draw_line({{"ab"}, {"日本語"}}, 5, false), "ab日");
  EXPECT_THAT(draw_line({{"a\x1b[2J\n"}}, 80, false), testing::Not(testing::ContainsRegex("[\x1b\n]")));
  EXPECT_FALSE(lay_out_top("<html>", 80, false));
  EXPECT_FALSE(lay_out_top(R"({"gpus": 3})", 80, false));
}

}  // namespace
}  // namespace gpusleuth
