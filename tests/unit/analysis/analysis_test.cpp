#include "analysis/live/clock_events.hpp"
#include "analysis/live/event_counter.hpp"
#include "analysis/live/health_watches.hpp"
#include "analysis/live/interval_means.hpp"
#include "analysis/live/live_facts.hpp"
#include "diagnosis/diagnoser.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

Frame frame_at(int second, std::vector<Event> events = {}) {
  return {.tick = TimePoint(1h + std::chrono::seconds(second)), .gpus = {make_gpu(0)}, .events = std::move(events)};
}

Frame frame_with(int second, Field field, double value) {
  Frame frame = frame_at(second);
  frame.gpus[0].readings.set(field, value);
  return frame;
}

Event xid(unsigned code, EventOrigin origin = EventOrigin::kernel_log) {
  return {.pci = make_gpu(0).identity.pci, .code = code, .origin = origin, .time = 1234.5};
}

template <class Annotator>
Gpu annotated(Annotator& annotator, Frame frame) {
  annotator.annotate(frame);
  return frame.gpus.at(0);
}

TEST(EventCounter, AnXidFromBothSourcesCountsOnceAndARepeatAgain) {
  EventCounter ledger(5min, false);
  const auto count = [&] { return value_of(annotated(ledger, frame_at(0)).samples, Metric::gpu_xid_errors, {"48"}); };
  EXPECT_TRUE(ledger.observe(frame_at(0, {xid(48), xid(48)})));
  EXPECT_FALSE(ledger.observe(frame_at(1, {xid(48, EventOrigin::nvml), xid(48, EventOrigin::nvml)})));
  EXPECT_EQ(count(), 2);
  ledger.observe(frame_at(2, {xid(48, EventOrigin::nvml), xid(48), xid(31)}));
  EXPECT_EQ(count(), 3);
  // Too far apart to be the same event.
  ledger.observe(frame_at(10, {xid(48)}));
  ledger.observe(frame_at(200, {xid(48, EventOrigin::nvml)}));
  EXPECT_EQ(count(), 5);
}

TEST(EventCounter, TheBacklogCountsButDoesNotSetDcgmsGauge) {
  EventCounter ledger(5min, false);
  Event old = xid(79);
  old.before_start = true;
  ledger.observe(frame_at(0, {old}));
  Gpu gpu = annotated(ledger, frame_at(0));
  EXPECT_EQ(value_of(gpu.samples, Metric::gpu_xid_last_time, {"79", "hardware"}), 1234);
  EXPECT_FALSE(gpu.readings.has(Field::last_xid));
  EXPECT_EQ(value_of(gpu.samples, Metric::exp_xid_count, {"300000", ""}), 0);

  ledger.observe(frame_at(1, {xid(79, EventOrigin::nvml)}));
  gpu = annotated(ledger, frame_at(1));
  EXPECT_EQ(value_of(gpu.samples, Metric::gpu_xid_errors, {"79"}), 2);
  EXPECT_EQ(value_of(gpu.samples, Metric::exp_xid_count, {"300000", "79"}), 1);
  EXPECT_EQ(gpu.readings.get(Field::last_xid), 79);

  ledger.observe(frame_at(302));
  gpu = annotated(ledger, frame_at(302));
  EXPECT_EQ(value_of(gpu.samples, Metric::exp_xid_count, {"300000", "79"}), std::nullopt);
  EXPECT_EQ(value_of(gpu.samples, Metric::exp_xid_total, {"79"}), 1);
}

TEST(EventCounter, AnInstancesXidSparesItsNeighbours) {
  EventCounter ledger(5min, false);
  Event confined = xid(94);
  confined.instance = 2;
  ledger.observe(frame_at(0, {xid(13), confined}));
  Frame frame = frame_at(0);
  frame.gpus[0].instances = {{.id = 1}, {.id = 2}};
  const Gpu gpu = annotated(ledger, frame);
  EXPECT_EQ(gpu.instances[0].readings.get(Field::last_xid), 13);
  EXPECT_EQ(gpu.instances[1].readings.get(Field::last_xid), 94);
}

TEST(EventCounter, EventsOfOtherDevicesAreKeptApart) {
  EventCounter ledger(5min, false);
  Event other_domain = xid(79);
  other_domain.pci->domain = 1;
  const PciAddress port{0, 0x40, 1, 1};
  ledger.observe(
      frame_at(0, {other_domain, {EventKind::aer, port, 0, "fatal"}, {EventKind::sxid, port, 20034, "fatal"}}));
  Frame frame = frame_at(0);
  ledger.annotate(frame);
  ASSERT_EQ(frame.gpus.size(), 2);
  EXPECT_EQ(count_of(frame.gpus[0].samples, Metric::gpu_xid_errors), 0);
  EXPECT_EQ(frame.gpus[1].index, std::nullopt);
  EXPECT_EQ(value_of(frame.gpus[1].samples, Metric::gpu_xid_errors, {"79"}), 1);
  EXPECT_EQ(value_of(frame.samples, Metric::pcie_aer_errors, {"00000000:40:01.1", "fatal"}), 1);
  EXPECT_EQ(value_of(frame.samples, Metric::nvswitch_sxid_errors, {"00000000:40:01.1", "20034", "fatal"}), 1);
}

TEST(IntervalMeans, AveragesSharesButNotLevelsAndRevivesNothing) {
  IntervalMeans means;
  Frame frame;
  for (const double value : {0.25, 0.75}) {
    frame = frame_with(0, Field::sm_active, value);
    frame.gpus[0].readings.set(Field::gpu_temp, value * 100);
    means.observe(frame);
  }
  means.close_interval();
  means.apply(frame);
  EXPECT_EQ(frame.gpus[0].readings.get(Field::sm_active), 0.5);
  EXPECT_EQ(frame.gpus[0].readings.get(Field::gpu_temp), 75);
  Frame lost = frame_at(1);
  means.apply(lost);
  EXPECT_FALSE(lost.gpus[0].readings.has(Field::sm_active));
}

TEST(ClockEvents, CountsOnsetsAndIntervalsInTheWindow) {
  ClockEventCounter counter(3s);
  int second = 0;
  for (const double mask : {4, 4, 0, 4, 36}) {
    counter.observe(frame_with(second++, Field::clock_events, mask), true);
  }
  const Gpu gpu = annotated(counter, frame_with(second, Field::clock_events, 0));
  EXPECT_EQ(value_of(gpu.samples, Metric::exp_clock_events_total, {"power_cap"}), 1);
  EXPECT_EQ(value_of(gpu.samples, Metric::exp_clock_events_total, {"sw_thermal"}), 1);
  EXPECT_EQ(value_of(gpu.samples, Metric::exp_clock_events_count, {"power_cap", "3000"}), 2);
}

std::optional<double> health(Frame frame, const Report* report, const std::string& watch, const std::string& code) {
  add_health_watches(frame, report);
  return value_of(frame.gpus.at(0).samples, Metric::exp_health_status, {"DCGM_FR_" + code, watch});
}

// Of a GPU with that reading, as doctor's rules judge it.
std::optional<double> health(Field field, double value, const std::string& watch, const std::string& code) {
  const Frame frame = frame_with(0, field, value);
  const Report report = diagnose_facts({LiveFacts().update(frame)});
  return health(frame, &report, watch, code);
}

TEST(HealthWatches, EachFiresAndSparesItsLookAlike) {
  using enum Field;
  EXPECT_EQ(health(remap_failed, 1, "MEM", "ROW_REMAP_FAILURE"), 20);
  EXPECT_EQ(health(ecc_dbe_volatile, 1, "MEM", "VOLATILE_DBE_DETECTED"), 20);
  EXPECT_EQ(health(retired_sbe, 63, "MEM", "RETIRED_PAGES_LIMIT"), 10);
  EXPECT_EQ(health(remap_pending, 1, "MEM", "PENDING_ROW_REMAP"), 10);
  EXPECT_EQ(health(retired_pending, 1, "MEM", "PENDING_PAGE_RETIREMENTS"), 10);
  EXPECT_EQ(health(remap_pending, 0, "MEM", "OK"), 0);
  EXPECT_EQ(health(gpu_temp, 50, "MEM", "OK"), std::nullopt);
  EXPECT_EQ(health(clock_events, 0x40, "THERMAL", "CLOCK_THROTTLE_THERMAL"), 10);
  EXPECT_EQ(health(clock_events, 0x80, "POWER", "CLOCK_THROTTLE_POWER"), 10);
  EXPECT_EQ(health(clock_events, 0x04, "POWER", "OK"), 0);
  Frame lost = frame_at(0);
  lost.gpus[0].state = GpuState::lost;
  EXPECT_EQ(health(lost, nullptr, "ALL", "FALLEN_OFF_BUS"), 20);
  EXPECT_EQ(health(frame_with(0, remap_pending, 0), nullptr, "MEM", "OK"), std::nullopt);
}

}  // namespace
}  // namespace gpusleuth
