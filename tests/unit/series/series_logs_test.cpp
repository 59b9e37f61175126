#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/files.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "formats/series/log_parser.hpp"
#include "formats/series/log_time.hpp"
#include "property.hpp"
#include "table_support.hpp"

namespace gpusleuth::series {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Log {
  std::string format;  // of every parser that claims it
  TimeBase time_base{};
  std::vector<Point> points;
  std::string notes;
  size_t refused = 0;

  // To six decimals, so that they compare with literals.
  [[nodiscard]] std::vector<double> of(Signal signal, std::string_view name = "") const {
    std::vector<double> values;
    for (const Point& point : points) {
      if (point.entity->name == name && point.values.has(signal)) {
        values.push_back(std::round(point.values[signal] * 1e6) / 1e6);
      }
    }
    return values;
  }

  [[nodiscard]] std::vector<double> times(Signal signal, double since = 0) const {
    std::vector<double> values;
    for (const Point& point : points) {
      if (point.values.has(signal)) {
        values.push_back(std::round((point.time - since) * 1e3) / 1e3);
      }
    }
    return values;
  }
};

Log read(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split_lines(text)) {
    if (!trim(line).empty()) {
      lines.emplace_back(line);
    }
  }
  Log log;
  for (const auto make : {make_sar_parser, make_iostat_parser, make_lsblk_parser, make_dcgmi_dmon_parser,
                          make_smi_monitor_parser, make_smi_csv_parser}) {
    if (const auto parser = make(Head(lines).first(std::min<size_t>(lines.size(), 200)))) {
      log.format += parser->format();
      log.time_base = parser->time_base();
      for (const std::string& line : lines) {
        log.refused += parser->parse_line(line, log.points) ? 0U : 1U;
      }
      parser->finish(log.points);
      log.notes = join(parser->notes(), "\n");
    }
  }
  return log;
}

std::string sample(const std::string& name) { return (Folder(FIXTURES) / "series").read(name).value(); }

double at(std::string_view time) { return parse_timestamp(time).value_or(kUnknown); }

double stamp_time(std::string_view text, bool day_first = false) {
  const auto stamp = consume_stamp(text, day_first);
  return stamp && text.empty() ? LogClock().place(*stamp) : -1;
}

TEST(LogTime, ReadsTheFormsOfManyLocales) {
  for (const auto* text : {"2025/03/04 18:05:06", "03/04/2025 06:05:06 PM", "03/04/25 18:05:06", "04.03.2025 18.05.06",
                           "2025年03月04日 18時05分06秒", "2025년 03월 04일 18시 05분 06초", "20250304   18:05:06",
                           "[2025-03-04T18:05:06]", "Tue Mar  4 18:05:06 CET 2025", "4 Mar 2025 18:05:06",
                           "04-Mar-25 18:05:06", "March 4, 2025 6:05:06 PM"}) {
    EXPECT_EQ(stamp_time(text), at("2025-03-04 18:05:06")) << text;
  }
  EXPECT_EQ(stamp_time("03/04/2025 12:05:06 AM", true), at("2025-04-03 00:05:06"));
  EXPECT_EQ(stamp_time("2025-03-04T18:05:06-0330"), at("2025-03-04T21:35:06Z"));
  EXPECT_EQ(stamp_time("2025/03/04 18:05:06 +0800"), at("2025-03-04T10:05:06Z"));
  EXPECT_EQ(stamp_time("4 Sept. 2025 18:05:06"), at("2025-09-04 18:05:06"));
  EXPECT_EQ(stamp_time("4 Mar 18:05:06"), -1);
  EXPECT_EQ(stamp_time("1741111506500"), 1741111506.5);
  EXPECT_EQ(stamp_time("2025/02/30 18:05:06"), -1);
  EXPECT_EQ(stamp_time("12.50"), -1);
}

TEST(TableCells, ASpreadsheetsMarkForAMissingValueNamesNoJob) {
  const ReadLog log("timestamp,gpu,workload,DCGM_FI_DEV_GPU_UTIL\n10,0,#N/A,90\n");
  EXPECT_EQ(log.points.at(0).entity->workload, "");
}

TEST(TableCells, ADateWithoutAClockIsItsMidnight) {
  const ReadLog log("timestamp,gpu,DCGM_FI_DEV_GPU_UTIL\n7/14/2025 23:59:59,0,90\n7/15/2025,0,80\n");
  EXPECT_EQ(log.points.at(1).time, at("2025-07-15"));
  EXPECT_TRUE(ReadLog("time;gpu;DCGM_FI_DEV_GPU_UTIL\n08.05.10;0;0\n08.05.11;0;0\n").points.empty());
}

TEST(Sar, ReadsSectionsThatEachCrossMidnight) {
  const Log log = read(sample("sar.txt"));
  ASSERT_EQ(log.format, "sar");
  EXPECT_EQ(log.refused, 1);
  EXPECT_EQ(log.points.front().entity->host, "n1");
  for (const Signal signal : {Signal::cpu_busy, Signal::memory_available, Signal::disk_busy}) {
    EXPECT_THAT(log.times(signal, at("2025-03-05")), ElementsAre(-1, 0));
  }
  EXPECT_THAT(log.of(Signal::cpu_busy), ElementsAre(0.3, 0.1));
  EXPECT_THAT(log.of(Signal::cpus), ElementsAre(8, 8));
  EXPECT_THAT(log.of(Signal::memory_available), ElementsAre(7, 3));
  EXPECT_THAT(log.of(Signal::disk_read_bytes, "dev8-0"), ElementsAre(5120, 0));
  EXPECT_THAT(log.of(Signal::disk_latency, "dev8-0"), ElementsAre(7));
  EXPECT_THAT(log.of(Signal::disk_busy, "dev8-0"), ElementsAre(0.5, 1));
  EXPECT_THAT(log.of(Signal::network_rx_bytes), ElementsAre(2048, 1024));
  EXPECT_THAT(log.of(Signal::network_tx_bytes), ElementsAre(3072, 1024));
  EXPECT_THAT(log.of(Signal::network_load), ElementsAre(0.25));
  EXPECT_THAT(log.of(Signal::io_pressure), ElementsAre(0.12));
  EXPECT_THAT(log.notes, HasSubstr("1 restart"));
}

TEST(Sar, ReadsInterleavedSectionsWithoutABanner) {
  const Log log = read(R"(23:59:58 CPU %user %iowait %idle
23:59:59 0 10,00 20,00 70,00
23:59:59 1 30,00 40,00 30,00
23:59:59 2 0,00 0,00 0,00
23:59:58 kbmemfree kbavail
23:59:59 1,0G 1,5G
23:59:59 CPU %user %iowait %idle
00:00:00 0 0,00 0,00 100,00
23:59:59 kbmemfree kbavail
00:00:00 1,0G 2,0M
Moyenne : 1,0G 2,0M)");
  EXPECT_EQ(log.time_base, TimeBase::relative);
  EXPECT_EQ(log.refused, 0);
  EXPECT_THAT(log.of(Signal::cpu_iowait), ElementsAre(0.3, 0));
  EXPECT_THAT(log.of(Signal::memory_available), ElementsAre(1536, 2));
  EXPECT_THAT(log.times(Signal::memory_available), ElementsAre(86399, 86400));
  EXPECT_THAT(log.notes, HasSubstr("mean"));
}

TEST(Sar, TakesEachDayFromItsBannerAndRefusesACutRow) {
  const Log log = read(R"(Linux 6.1.0 (n1) 03/04/2025 _x86_64_ (2 CPU)
10:00:00 CPU %iowait %idle
10:00:01 all 1.00 99.00
Linux 6.1.0 (n1) 05/04/2025 _x86_64_ (2 CPU)
10:00:00 CPU %iowait %idle
10:00:01 all 2.00 98.00
10:00:02 all 2.00 9)");
  EXPECT_THAT(log.times(Signal::cpu_busy), ElementsAre(at("2025-04-03 10:00:01"), at("2025-04-05 10:00:01")));
  EXPECT_EQ(log.refused, 1);
}

TEST(Iostat, DropsTheAverageSinceBootAndCountsTheRest) {
  const Log log = read(sample("iostat.txt"));
  ASSERT_EQ(log.format, "iostat");
  EXPECT_EQ(log.time_base, TimeBase::counted);
  EXPECT_THAT(log.times(Signal::cpu_iowait), ElementsAre(0, 1));
  EXPECT_THAT(log.of(Signal::cpu_iowait), ElementsAre(0.4, 0.8));
  EXPECT_THAT(log.of(Signal::disk_read_bytes, "sda"), ElementsAre(2097152, 0));
  EXPECT_THAT(log.of(Signal::disk_latency, "sda"), ElementsAre(2));
  EXPECT_THAT(log.of(Signal::disk_busy, "sdb"), ElementsAre(0)) << "idle under -z, then cut";
  EXPECT_THAT(log.of(Signal::disk_busy, "loop0"), IsEmpty());
  EXPECT_THAT(read("$ iostat -xy 1\n" + sample("iostat.txt")).of(Signal::cpu_iowait), ElementsAre(0.01, 0.4, 0.8));
  EXPECT_EQ(read("2025-03-04 10:00:00\n" + sample("iostat.txt")).time_base, TimeBase::counted);
  EXPECT_THAT(read(sample("iostat.txt").substr(0, sample("iostat.txt").find("sdb"))).notes,
              HasSubstr("Give it an interval"));
}

TEST(Iostat, JoinsTheTablesOfAHumanReadableReport) {
  const Log log = read(R"(2025-03-04T10:00:00+0100
 r/s rkB/s r_await Device
1.00  1.5M    4.00 nvme0n1
 w/s wkB/s w_await Device
1.00  2.0k    2.00 nvme0n1
 d/s dkB/s d_await Device
0.00  0.0k    0.00 nvme0n1
 f/s aqu-sz  %util Device
0.00   0.25  12.5% nvme0n1)");
  EXPECT_EQ(log.refused, 0);
  EXPECT_THAT(log.times(Signal::disk_busy), ElementsAre(at("2025-03-04T09:00:00Z")));
  EXPECT_THAT(log.of(Signal::disk_read_bytes, "nvme0n1"), ElementsAre(1572864));
  EXPECT_THAT(log.of(Signal::disk_latency, "nvme0n1"), ElementsAre(3));
  EXPECT_THAT(log.of(Signal::disk_busy, "nvme0n1"), ElementsAre(0.125));
}

TEST(Iostat, ReadsWrappedNamesAndReportsWithoutHeaders) {
  const Log log = read("Device: tps Blk_read/s\ncciss/c0d0p1\n 1.00 2.00\ncciss/c0d0p1\n 1.00 4.00");
  EXPECT_THAT(log.of(Signal::disk_read_bytes, "cciss/c0d0p1"), ElementsAre(1024, 2048));
  EXPECT_THAT(log.times(Signal::disk_read_bytes), ElementsAre(0, 1));
}

std::vector<std::string> disks_in(std::string_view text) {
  std::vector<std::string> disks;
  for (const Point& point : read(text).points) {
    const Entity& disk = *point.entity;
    disks.push_back(disk.name + "|" + disk.trait(traits::kDiskType) + "|" + disk.trait(traits::kMounts));
  }
  return disks;
}

TEST(Lsblk, DescribesWholeDisks) {
  EXPECT_EQ(read(sample("lsblk.txt")).format, "lsblk");
  EXPECT_EQ(read(sample("lsblk.txt")).refused, 1);
  EXPECT_THAT(disks_in(sample("lsblk.txt")), ElementsAre("nvme0n1|NVMe drive|/home, /", "sda|spinning disk|/my data",
                                                         "sdb|virtual disk|", "sdc|SSD|", "vda|virtual disk|"));
  EXPECT_THAT(disks_in("NAME SIZE MOUNTPOINT\n/dev/sda 1T\n/dev/sdaa 1T\n/dev/sda1 1T /a"),
              ElementsAre("sda||/a", "sdaa||"));
}

TEST(Lsblk, DoesNotTrustRotaAlone) {
  EXPECT_THAT(disks_in("NAME ROTA\nsda     1"), ElementsAre("sda||"));
  EXPECT_THAT(read("NAME ROTA\nsda     1").notes, HasSubstr("TRAN"));
}

TEST(DcgmiDmon, CountsSamplesAndSkipsWhatIsBlankOrCut) {
  const Log log = read(sample("dcgmi.txt"));
  ASSERT_EQ(log.format, "dcgmi-dmon");
  EXPECT_EQ(log.refused, 0);
  EXPECT_THAT(log.times(Signal::sm_active), ElementsAre(0, 0, 1));
  EXPECT_THAT(log.of(Signal::pcie_rx_bytes, "0"), ElementsAre(2048, 4096));
  EXPECT_THAT(log.of(Signal::gpu_util, "0"), ElementsAre(100));
  EXPECT_THAT(log.of(Signal::sm_active, "GPU-I 49"), ElementsAre(0.5));
  EXPECT_THAT(log.of(Signal::gpu_util, "GPU-I 49"), IsEmpty());
}

TEST(DcgmiDmon, ReadsOldHeadersNamesAndAUsersTimes) {
  EXPECT_THAT(read("# GPU  TMPTR\n  Id  C\n   1  40").of(Signal::gpu_temp, "1"), ElementsAre(40));
  const Log log = read(R"([2025-03-04 10:00:00] # Entity  DVNAM  GRACT
[2025-03-04 10:00:00]       Id
[2025-03-04 10:00:02]    GPU 0  NVIDIA H100 PCIe  0.900
[2025-03-04 10:00:04]    GPU 0  NVIDIA H100 PCIe  0.)");
  EXPECT_EQ(log.time_base, TimeBase::absolute);
  EXPECT_THAT(log.times(Signal::graphics_active), ElementsAre(at("2025-03-04 10:00:02")));
  EXPECT_EQ(log.points.at(0).entity->model, "NVIDIA H100 PCIe");
}

TEST(SmiDmon, ConvertsUnitsAndLeavesOutWhatCannotBe) {
  const Log log = read(sample("dmon.txt"));
  ASSERT_EQ(log.format, "nvidia-smi-dmon");
  EXPECT_EQ(log.refused, 0);
  EXPECT_THAT(log.times(Signal::gpu_util, at("2025-03-04 10:00:00")), ElementsAre(0, 1));
  EXPECT_THAT(log.of(Signal::sm_active, "0"), ElementsAre(0.45, 0.4));
  EXPECT_THAT(log.of(Signal::clock_events, "0"), ElementsAre(0x24, 0));
  EXPECT_THAT(log.of(Signal::pcie_rx_bytes, "0"), ElementsAre(2e8, 3e8));
  EXPECT_THAT(log.of(Signal::pcie_tx_bytes, "0"), ElementsAre(1e7));
  EXPECT_THAT(log.of(Signal::pcie_tx_bytes, "1"), IsEmpty());
  EXPECT_THAT(log.notes, HasSubstr("1 row"));
}

TEST(SmiDmon, ReadsItsCsvAcrossMidnight) {
  const Log log = read("#Time, gpu, pwr, sm\n#HH:MM:SS, Idx, W, %\n23:59:59, 0, 70, 5\n00:00:00, 0, 80, 6");
  EXPECT_EQ(log.format, "nvidia-smi-dmon");
  EXPECT_EQ(log.time_base, TimeBase::relative);
  EXPECT_THAT(log.times(Signal::power), ElementsAre(86399, 86400));
}

TEST(SmiPmon, SumsTheProcessesOfAGpu) {
  const Log log = read(sample("pmon.txt"));
  ASSERT_EQ(log.format, "nvidia-smi-pmon");
  EXPECT_THAT(log.of(Signal::gpu_util, "0"), ElementsAre(100, 20, 0));
  EXPECT_THAT(log.of(Signal::fb_used, "0"), ElementsAre(300, 300, 100));
  EXPECT_THAT(log.of(Signal::gpu_util, "1"), ElementsAre(0));
  EXPECT_THAT(log.times(Signal::gpu_util), ElementsAre(0, 0, 1, 2));
  EXPECT_THAT(read("# gpu pid type sm command\n0 11 C - python").of(Signal::gpu_util, "0"), IsEmpty());
}

TEST(SmiCsv, TellsGpusByUuid) {
  const Log log = read(sample("query.csv"));
  ASSERT_EQ(log.format, "nvidia-smi-csv");
  EXPECT_EQ(log.refused, 1);
  EXPECT_THAT(log.times(Signal::clock_events, at("2025-03-04 10:00:00")), ElementsAre(0.1, 0.1, 1.1, 1.1));
  EXPECT_THAT(log.of(Signal::clock_events, "0"), ElementsAre(0xC, 0));
  EXPECT_THAT(log.of(Signal::gpu_util, "0"), ElementsAre(90));
  EXPECT_THAT(log.of(Signal::gpu_util, "1"), ElementsAre(50));
  EXPECT_EQ(log.points.at(0).entity->model, "NVIDIA L4");
  EXPECT_EQ(log.points.at(0).entity->trait(traits::kUuid), "GPU-bb");
}

TEST(SmiCsv, TellsGpusByTheRowsOfOneInstant) {
  const Log two = read(R"(timestamp, utilization.gpu [%]
2025/03/04 10:00:00.002, 1
2025/03/04 10:00:00.100, 90
2025/03/04 10:00:00.102, 2
2025/03/04 10:00:00.200, 91
2025/03/04 10:00:00.203, 3)");
  EXPECT_THAT(two.of(Signal::gpu_util, "0"), ElementsAre(90, 91));
  EXPECT_THAT(two.of(Signal::gpu_util, "1"), ElementsAre(1, 2, 3));
  std::string fast = "timestamp, utilization.gpu [%]\n";
  for (int millisecond = 100; millisecond < 900; millisecond += 10) {
    fast += "2025/03/04 10:00:00." + std::to_string(millisecond) + ", 5\n";
  }
  EXPECT_EQ(read(fast).of(Signal::gpu_util, "0").size(), 80);
}

TEST(SmiCsv, CountsSamplesWithoutATimestamp) {
  const Log log = read(
      "index, clocks_throttle_reasons.active\n2, 0x0000000000000020\n3, 0x0000000000000004\n"
      "2, 0x0000000000000040\n3, 0x00000");
  EXPECT_EQ(log.time_base, TimeBase::counted);
  EXPECT_THAT(log.times(Signal::clock_events), ElementsAre(0, 0, 1));
  EXPECT_THAT(log.of(Signal::clock_events, "2"), ElementsAre(0x20, 0x40));
  const Log looped = read("utilization.gpu [%]\n1 %\n2 %\nutilization.gpu [%]\n3 %\n4 %");
  EXPECT_THAT(looped.of(Signal::gpu_util, "1"), ElementsAre(2, 4));
}

TEST(SmiCsv, GuessesColumnsWithoutAHeader) {
  const Log log = read(R"(0, Tesla T4, 0 %, 15360 MiB, 15000 MiB, 100 MiB, 35, 70.00 W, 9.50 W, 5001 MHz, 300 MHz
0, Tesla T4, 95 %, 15360 MiB, 1100 MiB, 14000 MiB, 60, 70.00 W, 68.25 W, 5001 MHz, 1590 MHz)");
  EXPECT_THAT(log.notes,
              HasSubstr("3 utilization.gpu, 4 memory.total, 5 memory.free, 6 memory.used, 7 temperature.gpu, "
                        "8 power.limit, 9 power.draw, 10 clocks.current.memory, 11 clocks.current.sm"));
  EXPECT_THAT(log.of(Signal::fb_used, "0"), ElementsAre(100, 14000));
  EXPECT_THAT(read("2025/03/04 10:00:00.100, 0, 50, 60").notes, HasSubstr("neither header nor units"));
  const Log told = read("$ nvidia-smi --query-gpu=index,power.draw --format=csv,noheader,nounits\n1, 50.5");
  EXPECT_THAT(told.of(Signal::power, "1"), ElementsAre(50.5));
}

TEST(SmiCsv, ReadsWhatASpreadsheetSaved) {
  for (const auto* text : {"timestamp;power.draw [W];index\n04.03.2025 10:00:01;61,5 W;1",
                           "timestamp\tpower.draw [W]\tindex\n3/4/2025 10:00:01 AM\t61.5\t1",
                           "\"timestamp\",\" power.draw [W]\",\" index\"\n\"2025/03/04 10:00:01\",\" 61,5 W\",\" 1\"",
                           "\"timestamp, power.draw [W], index\"\n\"2025/03/04 10:00:01.000, 61.5 W, 1\"",
                           "timestamp,gpu_util_pct,power_w,gpu\n2025-03-04 10:00:01,7,61.5,1"}) {
    EXPECT_THAT(read(text).of(Signal::power, "1"), ElementsAre(61.5)) << text;
    EXPECT_THAT(read(text).times(Signal::power), ElementsAre(at("2025-03-04 10:00:01"))) << text;
  }
  const Log no_hours = read("timestamp,power.draw [W]\n59:59.5,1\n00:00.5,2");
  EXPECT_THAT(no_hours.times(Signal::power), ElementsAre(3599.5, 3600.5));
  const Log no_seconds = read("timestamp,power.draw [W]\n3/4/2025 10:00,1\n3/4/2025 10:00,2");
  EXPECT_THAT(no_seconds.times(Signal::power), ElementsAre(0, 1));
}

TEST(SeriesLogs, ClaimNothingElse) {
  for (const auto* text :
       {"", "timestamp,gpu_util,DCGM_FI_DEV_GPU_UTIL\n1,2,3", "timestamp,metric,value,gpu_util\n1,a,2,3",
        "time,power,temp\n1,2,3", "pid, used_gpu_memory [MiB]", "GPU Utilization   : 5 %",
        "NAME READY STATUS\npod 1/1 Running", "NAME TYPE SIZE USED PRIO\n/dev/sda2 partition 2G 0B -2",
        "10:00:00 UID PID %usr %CPU CPU Command\n10:00:01 0 1 1.00 1.00 0 init"}) {
    EXPECT_EQ(read(text).format, "") << text;
  }
}

TEST(SeriesLogs, FollowEveryGpuOfAFleet) {
  std::string text = "index, utilization.gpu [%]\n";
  for (int index = 0; index < 4200; ++index) {
    text += std::to_string(index) + ", 5 %\n";
  }
  EXPECT_EQ(read(text).points.size(), 4200);
}

TEST(SeriesLogs, GiveSoundPointsWhateverTheDamage) {
  const auto is_sound = [](const Point& point) {
    return point.entity && std::isfinite(point.time) && std::ranges::none_of(kSignals, [&](const SignalInfo& about) {
             return point.values[about.signal] < 0 || std::isinf(point.values[about.signal]);
           });
  };
  std::vector<std::string> samples;
  std::ranges::transform((Folder(FIXTURES) / "series").list(), std::back_inserter(samples), sample);
  EXPECT_TRUE(holds([&](const std::vector<std::pair<uint16_t, uint8_t>>& edits) {
    constexpr std::string_view kMarks = "\n\n  ,.:;\"#-09";
    for (std::string text : samples) {
      for (const auto& [place, mark] : edits) {
        text[place % text.size()] = kMarks[mark % kMarks.size()];
      }
      RC_ASSERT(std::ranges::all_of(read(text).points, is_sound));
    }
  }));
}

}  // namespace
}  // namespace gpusleuth::series
