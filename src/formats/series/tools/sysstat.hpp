#pragma once

// The banner and the tables that sar and iostat have in common.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/series/log_parser.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth::series {

// The first line of both tools: "Linux 6.8.0 (n1.example.com) 03/04/25 _x86_64_ (8 CPU)".
struct Banner {
  std::string host;        // without its domain
  std::optional<int> day;  // since 1970
  std::optional<double> cpus;
};

// Absent for any other line.
std::optional<Banner> parse_banner(std::string_view line, bool day_first);

// Whether the log's locale writes 3 April as 03/04, as far as its numbers and clocks tell.
bool puts_day_first(Head head);

// The columns that we read. Shares are from 0 to 1, sizes in bytes, rates per second and waits in milliseconds.
enum class Stat : uint8_t {
  idle,
  iowait,
  free,
  available,
  buffers,
  cached,
  swap_in,
  major_faults,
  io_pressure,
  memory_pressure,
  received,
  sent,
  link_load,
  requests,
  reads,
  writes,
  read_bytes,
  write_bytes,
  wait,
  read_wait,
  write_wait,
  queue,
  busy,
};
using Stats = Numbers<Stat, static_cast<size_t>(Stat::busy) + 1>;

using Words = std::span<const std::string_view>;

// The columns of one table, as its header names them.
class SysstatTable {
 public:
  SysstatTable() = default;
  explicit SysstatTable(Words header);

  // Whether the table has none of the columns that we read.
  [[nodiscard]] bool empty() const { return columns_.empty(); }
  [[nodiscard]] bool has(Stat stat) const;

  // The CPU, device or interface; empty where the table names none.
  [[nodiscard]] std::string_view name_in(Words row) const;

  // Sets the row's numbers in `stats`. Returns false, and sets nothing, if the row is cut off or belongs to another
  // table.
  bool read(Words row, Stats& stats) const;

 private:
  struct Column {
    size_t position;
    Stat stat;
    double factor;
  };

  std::vector<Column> columns_;
  size_t width_ = 0;
  std::optional<size_t> name_position_;
  bool ends_in_decimals_ = false;
};

// These two turn a row's columns into signals: those of CPU, memory, paging and pressure, and those of a disk.
Values host_values(const Stats& stats);
Values disk_values(const Stats& stats);

// Whether it is a loop or RAM device.
bool is_pseudo_disk(std::string_view name);

}  // namespace gpusleuth::series
