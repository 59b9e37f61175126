// Each reading becomes part of one point, and the page still shows the latest of all.

#include "analysis/live/frame_points.hpp"
#include "analysis/live/live_facts.hpp"
#include "analysis/tracks/latest_values.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

using testing::ElementsAre;

TimePoint second(int number) { return TimePoint(1h + (1s * number)); }

class FreshReadings : public testing::Test {
 protected:
  void read(Field field, double value, int time) {
    Readings one;
    one.set(field, value);
    gpu.readings.set(field, value);
    gpu.read_times.note(one, second(time));
  }

  void make_point(int time, const std::vector<Event>& events = {}) {
    converter.emit_gpu_points(events, gpu, "", time, [&](const Point& point) { points.push_back(point); });
  }

  [[nodiscard]] std::vector<double> times_of(Signal signal) const {
    std::vector<double> times;
    for (const Point& point : points) {
      if (point.values.has(signal)) {
        times.push_back(point.time);
      }
    }
    return times;
  }

  Gpu gpu = make_gpu(0);
  FramePoints converter{"n1"};
  std::vector<Point> points;
};

TEST_F(FreshReadings, ASlowReadingIsGivenOnceAndAnEqualNewOneAgain) {
  for (int time = 0; time < 10; ++time) {
    read(Field::power, 300, time);
    read(Field::energy, 7, time - (time % 4));
    gpu.samples = {{Metric::gpu_fabric_ready, 1, {}, second(time - (time % 5))}};
    make_point(time);
  }
  EXPECT_EQ(times_of(Signal::power).size(), 10);
  EXPECT_THAT(times_of(Signal::energy), ElementsAre(0, 4, 8));
  EXPECT_THAT(times_of(Signal::fabric_ready), ElementsAre(0, 5));
}

TEST_F(FreshReadings, AReadingFromASkippedFrameIsNotLost) {
  read(Field::energy, 7, 0);
  make_point(0);
  read(Field::energy, 8, 1);
  make_point(3);
  EXPECT_THAT(times_of(Signal::energy), ElementsAre(0, 3));
}

TEST_F(FreshReadings, StatesAndLimitsAreRepeatedWithinAMinute) {
  read(Field::power_limit, 700, 0);
  read(Field::remap_failed, 0, 0);
  read(Field::energy, 7, 0);
  for (int time = 0; time < 120; ++time) {
    read(Field::power, 300, time);
    make_point(time);
  }
  EXPECT_THAT(times_of(Signal::power_limit), ElementsAre(0, 55, 110));
  EXPECT_THAT(times_of(Signal::remap_failed), ElementsAre(0, 55, 110));
  EXPECT_THAT(times_of(Signal::energy), ElementsAre(0));
}

TEST_F(FreshReadings, WithoutANewReadingOnlyAnXidOrADeathGivesAPoint) {
  read(Field::power, 300, 0);
  make_point(0);
  make_point(1);
  make_point(2, {{.pci = gpu.identity.pci, .code = 48}});
  gpu.state = GpuState::lost;
  gpu.readings = {};
  make_point(3);
  make_point(4);
  EXPECT_THAT(times_of(Signal::last_xid), ElementsAre(0, 2, 3, 4));
  EXPECT_THAT(times_of(Signal::power), ElementsAre(0));
}

TEST_F(FreshReadings, AReadingWithoutATimeIsAlwaysNew) {
  gpu.readings.set(Field::power, 300);
  make_point(0);
  make_point(1);
  EXPECT_THAT(times_of(Signal::power), ElementsAre(0, 1));
}

TEST_F(FreshReadings, TheHostsLevelsAndDisksAreGivenOnce) {
  for (int time = 0; time < 13; ++time) {
    const int read_at = time - (time % 3);
    Frame frame{.tick = second(time)};
    frame.samples = {{Metric::host_memory_available, 1e9, {}, second(read_at)},
                     {Metric::disk_info, 1, {"sda", "8:0", "disk", "sata", "", "0", "0", "0"}, second(0)},
                     {Metric::disk_operations, 10.0 * std::min(read_at, 6), {"sda", "read"}, second(read_at)}};
    converter.emit_host_points(frame, time, [&](const Point& point) { points.push_back(point); });
  }
  EXPECT_THAT(times_of(Signal::memory_available), ElementsAre(0, 3, 6, 9, 12));
  EXPECT_THAT(times_of(Signal::disk_reads), ElementsAre(3, 6, 9));
}

TEST_F(FreshReadings, ACardKeepsWhatIsReadSeldomWhileTheGpuAnswers) {
  read(Field::power_limit, 700, 0);
  read(Field::memory_temp, 60, 0);
  LatestValues latest;
  for (int time = 0; time <= 30; ++time) {
    read(Field::power, 300, time);
    make_point(time);
    latest.observe(points.back());
  }
  EXPECT_EQ(latest.at(30, 3)[Signal::power_limit], 700);
  EXPECT_FALSE(latest.at(30, 3).has(Signal::memory_temp));
  EXPECT_FALSE(latest.at(40, 3).has_any());
}

TEST(LiveFacts, TellsDriverErrorsApartByTheirCodeAlone) {
  using Kind = DriverProblem::Kind;
  const auto look = [](int code) {
    Frame frame{.sources = {{"nvidia"}}};
    frame.sources[0].set_down("no permission, or it is not loaded", code);
    return LiveFacts().update(frame);
  };
  EXPECT_EQ(look(source_errors::kVersionMismatch).driver_problems.at(0).kind, Kind::mismatch);
  EXPECT_EQ(look(source_errors::kNotLoaded).driver_problems.at(0).kind, Kind::not_loaded);
  EXPECT_EQ(look(source_errors::kNoAnswer).driver_problems.at(0).kind, Kind::no_answer);
  EXPECT_EQ(look(0).driver_problems.at(0).kind, Kind::other);
  EXPECT_TRUE(look(source_errors::kNoAccess).driver_problems.empty());
  EXPECT_EQ(look(source_errors::kNoAccess).gaps.size(), 1);
}

TEST(LiveFacts, AnXidInTheLogStandsForNvmlsUnavailableGpu) {
  const auto pci = make_gpu(0).identity.pci;
  LiveFacts live;
  live.add_events(
      {.events = {
           {.kind = EventKind::nvidia_driver, .pci = pci, .detail = "unavailable", .origin = EventOrigin::nvml}}});
  EXPECT_THAT(live.update({}).events, ElementsAre(testing::Field(&RepeatedEvent::detail, "unavailable")));
  live.add_events({.events = {{.pci = pci, .code = 119}}});
  EXPECT_THAT(live.update({}).events, ElementsAre(testing::Field(&RepeatedEvent::code, 119)));
}

}  // namespace
}  // namespace gpusleuth
