#include "intake/intake.hpp"

#include "analysis/live/frame_points.hpp"
#include "intake/series_export.hpp"
#include "launch/step_counter.hpp"
#include "property.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

using testing::ElementsAre;

// Each point as "time host/name workload signal=value ...".
std::vector<std::string> points_in(const std::vector<std::string>& paths) {
  std::vector<std::string> lines;
  auto inputs = Intake::open(paths, {});
  EXPECT_TRUE(inputs.value().series().play(
      [&] { lines.clear(); },
      [&](const Point& point) {
        std::string line =
            fmt::format("{} {}/{} {}", point.time, point.entity->host, point.entity->name, point.entity->workload);
        for (const SignalInfo& about : kSignals) {
          line += point.values.has(about.signal)
                      ? fmt::format(" {}={}", about.name.substr(about.name.rfind('_') + 1), point.values[about.signal])
                      : "";
        }
        lines.push_back(squeeze(line));
      }));
  return lines;
}

std::vector<std::string> points_of(const std::string& table) {
  const TempTree tree;
  tree.write("table", table);
  return points_in({tree.root().path("table")});
}

TEST(CsvTable, ReadsAlikeHoweverItIsSaved) {
  const auto wanted = ElementsAre("1767225600.5 n1/0 UTIL=90 USAGE=250.5", "1767225601.5 n1/0 UTIL=80");
  for (const char* table : {
           "timestamp,host,gpu,DCGM_FI_DEV_GPU_UTIL,DCGM_FI_DEV_POWER_USAGE,phase\n1767225600.5,n1,0,90,250.5,"
           "a\n1767225601.5,n1,0,80,,b",
           "\xEF\xBB\xBFMy run\r\n\r\nTimestamp;Host;GPU;DCGM_FI_DEV_GPU_UTIL;DCGM_FI_DEV_POWER_USAGE\r\n\"2026-01-01 "
           "00:00:01,5Z\";n1;0;80;N/A\r\n;;;;\r\n2026-01-01T01:00:00.5+01:00;\"n1\";0,0;90;250,5\r\n",
           "timestamp\thost\tmetric\tvalue\n1767225600500\tn1\tDCGM_FI_DEV_GPU_UTIL\t90\n1767225601500\tn1\tdcgm_gpu_"
           "utilization\t80\n1767225600500\tn1\tnode_load1\t3\n1767225600500\tn1\tDCGM_FI_DEV_POWER_USAGE\t250.5\n",
       }) {
    EXPECT_THAT(points_of(table), wanted) << table;
  }
}

TEST(CsvTable, PassesOverARowThatIsCutAndNamesATimeThatItCannotRead) {
  const TempTree tree;
  tree.write("t", "timestamp,DCGM_FI_DEV_GPU_UTIL,gpu\n03/04/25 10:00,5,0\n10,90,0\n11,9");
  auto inputs = Intake::open(std::vector{tree.root().path("t")}, {});
  size_t points = 0;
  ASSERT_TRUE(inputs.value().series().play([] {}, [&](const Point&) { ++points; }));
  EXPECT_EQ(points, 1U);
  const Input input = inputs->finish().value().inputs.at(0);
  EXPECT_EQ(input.lines_not_understood, 2U);
  EXPECT_THAT(input.notes, ElementsAre(HasSubstr("'03/04/25 10:00' may have the day or the month first")));
}

TEST(CsvTable, SaysWhatItLeavesOut) {
  const TempTree tree;
  tree.write("t",
             "timestamp,card,DCGM_FI_DEV_POWER_USAGE,DCGM_FI_PROF_SM_ACTIVE,DCGM_FI_DEV_FB_USED\n46023.500012,a,250 "
             "V,2000,\"60,000\"\n46023.500012,b,N/A,,5\n");
  EXPECT_THAT(points_in({tree.root().path("t")}), ElementsAre("1767268801 /0 USED=60000"));
  auto inputs = Intake::open(std::vector{tree.root().path("t")}, {});
  ASSERT_TRUE(inputs.value().series().play([] {}, [](const Point&) {}));
  EXPECT_THAT(inputs->finish().value().inputs.at(0).notes,
              ElementsAre(HasSubstr("read as percent"), HasSubstr("'2000'"), HasSubstr("'250 V'"),
                          HasSubstr("name the columns gpu")));
}

TEST(CsvTable, AnExportReadsBackAndHoldsNoFormula) {
  const TempTree tree;
  tree.write("in",
             "timestamp,host,gpu,disk,workload,DCGM_FI_DEV_GPU_UTIL,disk_busy\n5,n1,2,,\"=sum(1,\"\"2\"\")\",90,\n5,n1,"
             ",sda,,,0.25\n");
  const std::string in = tree.root().path("in");
  const std::string out = tree.root().path("out");
  auto inputs = Intake::open(std::vector{in}, {});
  const ExportColumns columns = find_export_columns(inputs.value().series()).value();
  ASSERT_TRUE(export_table(inputs->series(), columns, out));
  EXPECT_THAT(tree.root().text("out"), HasSubstr(",\"'=sum("));
  EXPECT_THAT(points_in({out}), ElementsAre("5 n1/2 =sum(1,\"2\") UTIL=90", "5 n1/sda busy=0.25"));
  EXPECT_THAT(error_of(export_table(inputs->series(), columns, in)), HasSubstr("exists"));
}

TEST(Property, TheOrderOfRowsAndTheirFilesChangesNoPoint) {
  EXPECT_TRUE(holds([](const std::vector<uint8_t>& places) {
    std::vector<std::string> rows;
    rows.reserve(24);
    for (size_t at = 0; at < 24; ++at) {
      rows.push_back(fmt::format("{},{},{},{}\n", 100 + (at / 4 * 10), at / 2 % 2,
                                 at % 2 == 0 ? "DCGM_FI_DEV_GPU_UTIL" : "DCGM_FI_DEV_GPU_TEMP", at));
    }
    const std::string header = "timestamp,gpu,metric,value\n";
    std::vector<std::string> wanted = points_of(header + join(rows, ""));
    for (size_t at = 0; at < places.size(); ++at) {
      std::swap(rows[at % rows.size()], rows[places[at] % rows.size()]);
    }
    std::vector<std::string> got = points_of(header + join(rows, ""));
    RC_ASSERT(std::ranges::is_sorted(got, {}, [](const std::string& line) { return leading_number(line); }));
    std::ranges::sort(wanted);
    std::ranges::sort(got);
    RC_ASSERT(got == wanted && got.size() == 12U);
  }));
}

TEST(Steps, FollowTheNumberOverEpochsRanksAndTornLines) {
  const auto count = [](std::string_view regex, std::initializer_list<std::string_view> pieces) {
    const Pattern pattern(regex);
    StepCounter counter(pattern);
    std::string partial;
    std::ranges::for_each(pieces, [&](std::string_view piece) { counter.feed(piece, partial); });
    return counter.steps();
  };
  EXPECT_EQ(count(R"(step ([\d,]+))", {"step 1,000\nst", "ep 1,0", "10\nstep 1,009\nstep 1,010\nstep 10"}), 1010);
  EXPECT_EQ(count(R"((\d+)/100)", {"99/100\r100/100\n1/100\r2/100\r"}), 102);
  EXPECT_EQ(count(R"(step (\d+))", {"step 1001\neval step 1\nstep 1002\n"}), 1002);
  EXPECT_EQ(count(R"(step (\d+))", {"step 0\nstep 1\nstep 50001\nstep 50002\n"}), 3);
  EXPECT_EQ(count("loss=", {"loss=3\nsaving\nloss=2\n"}), 2);
  EXPECT_THAT(Pattern::problem_with("step (\\d+"), HasSubstr("missing )"));
}

TEST(FramePoints, TurnCountersIntoRates) {
  FramePoints points("n1");
  std::map<std::string, Point> last;
  for (const double n : {10.0, 12.0}) {
    Frame frame{.tick = TimePoint(from_seconds(n))};
    Samples& samples = frame.samples;
    add(samples, Metric::host_cpu_seconds, n, "user");
    add(samples, Metric::host_cpu_seconds, 2 * n, "idle");
    add(samples, Metric::host_cpu_seconds, n, "iowait");
    add(samples, Metric::network_bytes, 9e9 * n, "lo", "receive");
    add(samples, Metric::network_bytes, 1e9 * n, "eth0", "receive");
    add(samples, Metric::network_speed, 1.25e9, "eth0", "full");
    add(samples, Metric::rdma_port_bytes, 2e9 * n, "mlx5_0", "1", "transmit");
    add(samples, Metric::rdma_port_bytes, 3e9 * n, "mlx5_1", "1", "transmit");
    add(samples, Metric::rdma_port_paused, 0.25 * n, "mlx5_0", "1", "3", "receive");
    add(samples, Metric::rdma_port_paused, 0.125 * n, "mlx5_1", "1", "3", "receive");
    add(samples, Metric::rdma_port_paused, 0.5 * n, "mlx5_1", "1", "3", "transmit");
    add(samples, Metric::rdma_port_pauses, 30 * n, "mlx5_0", "1", "3", "receive");
    add(samples, Metric::rdma_port_pauses, 10 * n, "mlx5_1", "1", "3", "transmit");
    add(samples, Metric::rdma_port_congestion, 7 * n, "mlx5_0", "1", "rp_cnp_handled");
    add(samples, Metric::rdma_port_congestion, 900 * n, "mlx5_0", "1", "port_xmit_wait");
    add(samples, Metric::disk_info, 1, "vda", "254:0", "disk", "virtio", "", "1", "0", "0");
    add(samples, Metric::disk_operations, 100 * n, "vda", "read");
    add(samples, Metric::disk_wait_seconds, 3 * n, "vda", "read");
    add(samples, Metric::disk_operations, 7, "vdb", "read");
    add(samples, Metric::nfs_requests, 10 * n, "filer:/x", "/data", "read");
    add(samples, Metric::nfs_request_seconds, 2 * n, "filer:/x", "/data", "read");
    points.emit_host_points(frame, n, [&](const Point& point) { last[point.entity->name] = point; });
  }
  const Values& host = last[""].values;
  EXPECT_THAT((std::array{host[Signal::cpu_busy], host[Signal::cpu_iowait], host[Signal::network_load],
                          host[Signal::rdma_bytes]}),
              ElementsAre(0.25, 0.25, 0.8, 5e9));
  EXPECT_THAT((std::array{host[Signal::rdma_paused], host[Signal::rdma_pauses], host[Signal::rdma_ecn_marks]}),
              ElementsAre(0.25, 40, 7));
  EXPECT_EQ(last["vda"].values[Signal::disk_latency], 30);
  EXPECT_EQ(last["vda"].entity->trait(traits::kDiskType), "virtual disk");
  EXPECT_EQ(last["filer:/x"].values[Signal::disk_latency], 200);
  EXPECT_FALSE(last.contains("vdb"));
}

TEST(FramePoints, ACounterThatFellGivesNoRate) {
  FramePoints points("n1");
  std::map<std::string, Values> last;
  const auto add_reading = [&](double second, double idle, double iowait, double waited) {
    Frame frame{.tick = TimePoint(from_seconds(second))};
    add(frame.samples, Metric::host_cpus, 2);
    add(frame.samples, Metric::host_cpu_seconds, second, "user");
    add(frame.samples, Metric::host_cpu_seconds, idle, "idle");
    add(frame.samples, Metric::host_cpu_seconds, iowait, "iowait");
    add(frame.samples, Metric::disk_operations, 100 * second, "vda", "read");
    add(frame.samples, Metric::disk_wait_seconds, waited, "vda", "read");
    points.emit_host_points(frame, second, [&](const Point& point) { last[point.entity->name] = point.values; });
  };
  add_reading(10, 9000, 50, 4294967);
  add_reading(11, 9001, 49.9, 2);
  EXPECT_EQ(last[""][Signal::cpu_busy], 0.5);
  EXPECT_EQ(last["vda"][Signal::disk_reads], 100);
  EXPECT_FALSE(last["vda"].has(Signal::disk_latency));
  add_reading(12, 4500, 50, 3);
  EXPECT_FALSE(last[""].has(Signal::cpu_busy));
  EXPECT_EQ(last["vda"][Signal::disk_latency], 10);
}

TEST(FramePoints, ACounterThatIsReadSeldomGivesEachRateOnce) {
  FramePoints points("n1");
  std::vector<double> rates;
  for (int second = 4; second <= 12; ++second) {
    const int read = second - (second % 4);
    Frame frame{.tick = TimePoint(1s * second)};
    frame.samples.push_back({Metric::network_bytes, 100.0 * read, {"eth0", "receive"}, TimePoint(1s * read)});
    points.emit_host_points(frame, second,
                            [&](const Point& point) { rates.push_back(point.values[Signal::network_rx_bytes]); });
  }
  EXPECT_EQ(rates, std::vector<double>(2, 100));
}

}  // namespace
}  // namespace gpusleuth
