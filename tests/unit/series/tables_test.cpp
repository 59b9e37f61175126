#include <set>

#include "base/strings/timestamp.hpp"
#include "intake/series_export.hpp"
#include "table_support.hpp"

namespace gpusleuth {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr int kTableStart = 1767225600;

// As "host/name workload".
std::set<std::string> gpus_in(const std::string& table) {
  std::set<std::string> gpus;
  for (const Point& point : ReadLog(table).points) {
    gpus.insert(squeeze(fmt::format("{}/{} {}", point.entity->host, point.entity->name, point.entity->workload)));
  }
  return gpus;
}

TEST(Tables, KeepGpusApartByWhateverNamesThem) {
  const auto gpus = [](const char* columns, const char* one, const char* other) {
    return gpus_in(fmt::format("Time,{},DCGM_FI_DEV_FB_USED\n5,{},10\n5,{},20\n", columns, one, other));
  };
  EXPECT_THAT(gpus("UUID", "GPU-a", "GPU-b"), ElementsAre("/GPU-a", "/GPU-b"));
  EXPECT_THAT(gpus("device", "nvidia0", "nvidia3"), ElementsAre("/0", "/3"));
  EXPECT_THAT(gpus("pci_bus_id", "00000000:3B:00.0", "00000001:3B:00.0"),
              ElementsAre("/0000:3b:00.0", "/0001:3b:00.0"));
  EXPECT_THAT(gpus("instance,gpu", "a:9400,0", "b:9400,0"), ElementsAre("a/0", "b/0"));
  EXPECT_THAT(gpus("Hostname,instance,gpu", "localhost,a:1,0", "localhost,a:2,0"), ElementsAre("a/0", "a:2/0"));
  EXPECT_THAT(gpus("gpu,UUID", "0,GPU-a", "0,GPU-b"), ElementsAre("/0", "/GPU-b"));
  EXPECT_THAT(gpus("gpu,GPU_I_ID", "0,1", "0,10.0"), ElementsAre("/0.1", "/0.10"));
  EXPECT_THAT(gpus("gpu,namespace,pod,hpc_job", "0,ml,a,", "1,ops,dcgm-exporter-x,17"),
              ElementsAre("/0 ml/a", "/1 job 17"));
  EXPECT_THAT(gpus_in("timestamp, index, uuid, utilization.gpu [%]\n2026/01/01 00:00:00.000, 0, GPU-a, 5 %\n"
                      "2026/01/01 00:00:00.000, 0, GPU-b, 9 %\n"),
              ElementsAre("/0", "/GPU-b"));
}

TEST(Tables, ReadGrafanasSeriesAndUnits) {
  const ReadLog log(
      R"csv("Time","DCGM_FI_DEV_FB_USED{Hostname=""n1"", gpu=""0""}","{__name__=""DCGM_FI_DEV_POWER_USAGE"", Hostname=""n2"", gpu=""1""}"
2026-01-01 00:00:00,1.5 GiB,0.65 kW
)csv");
  ASSERT_EQ(log.points.size(), 2U);
  EXPECT_EQ(log.points[0].values[Signal::fb_used], 1536);
  EXPECT_EQ(log.points[1].values[Signal::power], 650);
  EXPECT_EQ(log.points[1].entity->host + "/" + log.points[1].entity->name, "n2/1");
}

TEST(Tables, AGpuOfTwoPodsIsOneSharedGpu) {
  std::string table = "timestamp,gpu,pod,DCGM_FI_DEV_GPU_UTIL\n";
  for (int second = 0; second <= 100; second += 10) {
    table += fmt::format("{0},0,a,90\n{0},0,b,90\n", kTableStart + second);
  }
  const Cost cost = ReadLog(table).cost();
  ASSERT_EQ(cost.groups[0].size(), 1U);
  EXPECT_EQ(cost.groups[0][0].name, "a + b");
  EXPECT_NEAR(cost.spent, 100, 1e-6);
}

TEST(Tables, TellARatioFromARestingGpu) {
  const auto read = [](const std::string& rows) {
    return ReadLog("timestamp,DCGM_FI_DEV_GPU_UTIL,DCGM_FI_PROF_SM_ACTIVE\n" + rows);
  };
  const auto utilization = [&](const std::string& rows) { return read(rows).points.back().values[Signal::gpu_util]; };
  EXPECT_EQ(utilization("5,1,0.85\n"), 100);
  EXPECT_EQ(utilization("5,0.5,0.001\n"), 0.5);
  EXPECT_EQ(utilization("5,0.5%,\n"), 0.5);
  EXPECT_EQ(utilization("5,0,\n6,1,\n"), 1);
  EXPECT_EQ(utilization("5,0.5,\n"), 50);
  EXPECT_THAT(read("5,0.5,\n").notes, HasSubstr("DCGM_FI_DEV_GPU_UTIL is never above 1, so 0.5 is read as 50%; if"));
  EXPECT_EQ(read("5,99,85\n6,99,0.5\n").points.back().values[Signal::sm_active], 0.005);
  std::string long_rest;
  for (int second = 0; second < 300; ++second) {
    long_rest += fmt::format("{},0.5,\n", second);
  }
  EXPECT_EQ(read(long_rest + "300,99,\n").points.front().values[Signal::gpu_util], 0.5);
  EXPECT_EQ(ReadLog("timestamp,gpu,gpu_util,power\n1767225600,0,0.75,650\n").points.at(0).values[Signal::gpu_util], 75);
}

TEST(Tables, ALateDateSettlesTheOrderOfAll) {
  std::string table = "timestamp,DCGM_FI_DEV_GPU_UTIL\n";
  for (int hour = 0; hour < 13 * 24; ++hour) {
    table += fmt::format("{:02}/04/2025 {:02}:00Z,90\n", 1 + (hour / 24), hour % 24);
  }
  const ReadLog log(table);
  EXPECT_EQ(log.points.size(), 13U * 24);
  EXPECT_EQ(rfc3339(log.points.at(0).time), "2025-04-01T00:00:00Z");
}

TEST(Tables, AnExportKeepsTraitsAndTheEndOfAJob) {
  const std::string table =
      "timestamp,host,gpu,disk,model,workload,DCGM_FI_DEV_GPU_UTIL,job_exit_status,user,namespace,uuid,pci,trouble,"
      "parent_model,trait_disk_type\n"
      "5,n1,,,,train,,,,,,,,,\n"
      "5,n1,0,,A100,train,90,,ann,ml,GPU-a,0000:3b:00.0,,,\n"
      "5,n1,1.0,,MIG 1g.5gb,,90,,,,,,,A100,\n"
      "5,n1,,sda,,,,,,,,,,,SSD\n"
      "6,n1,0,,A100,train,,,ann,ml,GPU-a,0000:3b:00.0,lost,,\n"
      "7,n1,,,,train,,9,,,,,,,\n";
  const TempTree tree;
  tree.write("in", table);
  auto inputs = Intake::open(std::vector{tree.root().path("in")}, {});
  const ExportColumns columns = find_export_columns(inputs.value().series()).value();
  ASSERT_TRUE(export_table(inputs->series(), columns, tree.root().path("out")));
  const std::vector<Point> before = ReadLog(table).points;
  const std::vector<Point> after = ReadLog(tree.root().text("out")).points;
  ASSERT_EQ(after.size(), 6U);
  for (size_t at = 0; at < after.size(); ++at) {
    EXPECT_TRUE(*after[at].entity == *before.at(at).entity) << at;
  }
  EXPECT_EQ(after[1].entity->traits.size(), 4U);
  EXPECT_EQ(after[2].entity->name, "1.0");
  EXPECT_EQ(after[3].entity->trait(traits::kDiskType), "SSD");
  EXPECT_EQ(after[4].entity->trait(traits::kTrouble), "lost");
  EXPECT_EQ(after[5].values[Signal::exit_status], 9);
}

TEST(Logs, ReadStatesAndLimits) {
  const Values smi = ReadLog(
                         "index, pstate, temperature.gpu.tlimit, remapped_rows.failure, remapped_rows.pending, "
                         "pcie.link.width.max, ecc.errors.uncorrected.volatile.total, gpu_recovery_action\n"
                         "0, P2, -3, Yes, No, 16, 4, Reboot\n")
                         .points.at(0)
                         .values;
  using enum Signal;
  EXPECT_THAT((std::array{smi[pstate], smi[temp_margin], smi[remap_failed], smi[remap_pending], smi[pcie_max_width],
                          smi[ecc_dbe_volatile], smi[recovery_action]}),
              ElementsAre(2, -3, 1, 0, 16, 4, 2));
  const Values dcgmi = ReadLog("#Entity GGMOT RRF EDVTL GTLIMIT\nID\nGPU 0 87 1 3 -2\n").points.at(0).values;
  EXPECT_THAT((std::array{dcgmi[gpu_max_temp], dcgmi[remap_failed], dcgmi[ecc_dbe_volatile], dcgmi[temp_margin]}),
              ElementsAre(87, 1, 3, -2));
}

TEST(TornTimes, SpoilNeitherTheBillNorTheSpanNorTheForecast) {
  for (const int torn_at : {0, 1, 30, 59, 60}) {
    for (const char* torn : {"1082400", "176722", "1768225600", "9767225600"}) {
      SCOPED_TRACE(fmt::format("{} at {}", torn, torn_at));
      std::string table = "timestamp,DCGM_FI_DEV_GPU_UTIL\n";
      for (int tick = 0; tick <= 60; ++tick) {
        table += tick == torn_at ? fmt::format("{},99\n", torn) : "";
        table += tick < 60 ? fmt::format("{},99\n", kTableStart + (10 * tick)) : "";
      }
      const ReadLog log(table);
      EXPECT_EQ(log.analysis().seconds, 590);
      EXPECT_NEAR(log.cost().spent, 590, 1e-6);
      EXPECT_NEAR(log.cost().monthly_spent, 730 * 3600, 1);
      EXPECT_THAT(log.notes, HasSubstr("1 time far from all the others"));
    }
  }
}

TEST(TornTimes, AreNotSeenInLongStepsOrGaps) {
  std::string table = "timestamp,DCGM_FI_DEV_GPU_UTIL\n";
  for (const int second : {0, 10, 20, 90000, 90010, 200000, 300000, 400000, 500000}) {
    table += fmt::format("{},99\n", kTableStart + second);
  }
  EXPECT_EQ(ReadLog(table).points.size(), 9U);
  EXPECT_THAT(ReadLog(table).notes, IsEmpty());
}

TEST(TornTimes, AreNoMidnightInALogWithoutDates) {
  const ReadLog log(
      "#Time gpu pwr sm\n10:00:00 0 9 9\n10:00:10 0 9 9\n0:00:20 0 9 9\n10:00:30 0 9 9\n10:00:40 0 9 9\n");
  EXPECT_EQ(log.analysis().seconds, 40);
}

// Four hours of a night, a row every ten minutes for each of two GPUs.
class SummerTime : public testing::Test {
 protected:
  using Row = std::function<std::string(const std::string& date, const std::string& clock, int gpu)>;
  enum class Order : uint8_t { by_time, by_gpu, by_text, newest_first };

  void TearDown() override { set_zone(zone_before_); }

  static void set_zone(const std::optional<std::string>& zone) {
    zone ? setenv("TZ", zone->c_str(), 1) : unsetenv("TZ");
    tzset();
    local_moments(0);  // empties its cache
  }

  static std::string night(const std::string& date, std::initializer_list<int> hours, const Row& row, Order order) {
    std::vector<std::pair<int, std::string>> rows;
    for (const int hour : hours) {
      for (int tick = 0; tick < 12; ++tick) {
        rows.emplace_back(tick % 2, row(date, fmt::format("{:02}:{}0:00", hour, tick / 2), tick % 2));
      }
    }
    if (order == Order::by_gpu) {
      std::ranges::stable_sort(rows, {}, [](const auto& one) { return one.first; });
    } else if (order == Order::by_text) {
      std::ranges::sort(rows, {}, [](const auto& one) { return one.second; });
    } else if (order == Order::newest_first) {
      std::ranges::reverse(rows);
    }
    std::string text;
    for (const auto& [gpu, line] : rows) {
      text += line + "\n";
    }
    return text;
  }

  static void expect_four_hours(const std::string& text) {
    const ReadLog log(text);
    EXPECT_EQ(log.points.size(), 48U) << text;
    EXPECT_EQ(log.analysis().seconds, 23 * 600) << text;
    EXPECT_THAT(log.notes, IsEmpty());
  }

  static std::string table_row(const std::string& date, const std::string& clock, int gpu) {
    return fmt::format("{} {},{},99", date, clock, gpu);
  }

  static constexpr auto kNewYork = "EST5EDT,M3.2.0,M11.1.0";
  static constexpr auto kHeader = "timestamp,gpu,DCGM_FI_DEV_GPU_UTIL\n";

 private:
  std::optional<std::string> zone_before_ =
      getenv("TZ") != nullptr ? std::optional<std::string>(getenv("TZ")) : std::nullopt;
};

TEST_F(SummerTime, TheHourThatComesTwiceIsKeptInAnyOrderOfATable) {
  set_zone(kNewYork);
  for (const Order order : {Order::by_time, Order::by_gpu, Order::by_text, Order::newest_first}) {
    expect_four_hours(kHeader + night("2025-11-02", {0, 1, 1, 2}, table_row, order));
  }
}

TEST_F(SummerTime, ItIsKeptInEveryFormatAndInAnotherZone) {
  const std::vector<std::pair<std::string, Row>> formats{
      {kHeader, table_row},
      {"timestamp, index, utilization.gpu [%]\n", table_row},
      {"#Date Time gpu pwr sm\n",
       [](const auto& date, const auto& clock, int gpu) { return fmt::format("{} {} {} 300 99", date, clock, gpu); }},
      {"#Time gpu pwr sm\n",
       [](const auto& /*date*/, const auto& clock, int gpu) { return fmt::format("{} {} 300 99", clock, gpu); }},
      {"#Entity GPUTL\n",
       [](const auto& date, const auto& clock, int gpu) { return fmt::format("{} {} GPU {} 99", date, clock, gpu); }},
      {"Linux 6.8.0 (n1) 2025-11-02 _x86_64_ (8 CPU)\n00:00:00 DEV tps rkB/s wkB/s await %util\n",
       [](const auto& /*date*/, const auto& clock, int disk) {
         return fmt::format("{} vd{:c} 1.00 1.00 1.00 1.00 1.00", clock, 'a' + disk);
       }}};
  for (const char* zone : {kNewYork, "UTC0"}) {
    set_zone(zone);
    for (const auto& [header, row] : formats) {
      expect_four_hours(header + night("2025-11-02", {0, 1, 1, 2}, row, Order::by_time));
    }
    expect_four_hours(kHeader + night("2025-11-02", {0, 1, 1, 2}, table_row, Order::by_gpu));
  }
}

TEST_F(SummerTime, ItIsKeptInIostatsReports) {
  set_zone(kNewYork);
  const Row report = [](const auto& date, const auto& clock, int disk) {
    const std::string head = fmt::format("{}T{}\nDevice r/s rkB/s r_await aqu-sz %util\n", date, clock);
    return fmt::format("{}vd{:c} 1.00 1.00 1.00 1.00 1.00", disk == 0 ? head : "", 'a' + disk);
  };
  expect_four_hours(night("2025-11-02", {0, 1, 1, 2}, report, Order::by_time));
}

TEST_F(SummerTime, ItsStartNeitherAddsNorSwallowsAnHour) {
  set_zone(kNewYork);
  expect_four_hours(kHeader + night("2025-03-09", {0, 1, 3, 4}, table_row, Order::by_time));
  expect_four_hours(kHeader + night("2025-03-09", {0, 1, 2, 3}, table_row, Order::by_gpu));
}

}  // namespace
}  // namespace gpusleuth
