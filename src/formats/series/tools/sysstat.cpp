#include "formats/series/tools/sysstat.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/strings/pattern.hpp"
#include "base/text.hpp"
#include "formats/series/log_rows.hpp"
#include "formats/series/log_time.hpp"
#include "model/readings/field.hpp"

namespace gpusleuth::series {
namespace {

struct SysstatHeading {
  std::string_view names;
  Stat stat;
  double factor = 1;
};

constexpr double kPercent = 0.01;
constexpr double kSector = 512;
constexpr double kKib = 1024;

constexpr auto kSysstatHeadings = std::to_array<SysstatHeading>({
    {"%idle", Stat::idle, kPercent},
    {"%iowait", Stat::iowait, kPercent},
    {"kbmemfree", Stat::free, kKib},
    {"kbavail", Stat::available, kKib},
    {"kbbuffers", Stat::buffers, kKib},
    {"kbcached", Stat::cached, kKib},
    {"pswpin/s", Stat::swap_in},
    {"majflt/s", Stat::major_faults},
    {"%sio", Stat::io_pressure, kPercent},
    {"%smem", Stat::memory_pressure, kPercent},
    {"rxbyt/s", Stat::received},
    {"txbyt/s", Stat::sent},
    {"rxkB/s", Stat::received, kKib},
    {"txkB/s", Stat::sent, kKib},
    {"%ifutil", Stat::link_load, kPercent},
    {"tps", Stat::requests},
    {"r/s", Stat::reads},
    {"w/s", Stat::writes},
    {"rd_sec/s rsec/s Blk_read/s", Stat::read_bytes, kSector},
    {"wr_sec/s wsec/s Blk_wrtn/s", Stat::write_bytes, kSector},
    {"rkB/s kB_read/s", Stat::read_bytes, kKib},
    {"wkB/s kB_wrtn/s", Stat::write_bytes, kKib},
    {"rMB/s MB_read/s", Stat::read_bytes, kBytesPerMib},
    {"wMB/s MB_wrtn/s", Stat::write_bytes, kBytesPerMib},
    {"rGB/s GB_read/s", Stat::read_bytes, kBytesPerMib* kKib},
    {"wGB/s GB_wrtn/s", Stat::write_bytes, kBytesPerMib* kKib},
    {"await", Stat::wait},
    {"r_await", Stat::read_wait},
    {"w_await", Stat::write_wait},
    {"aqu-sz avgqu-sz", Stat::queue},
    {"%util", Stat::busy, kPercent},
});

// With --human a size carries its own unit, whatever the heading says.
std::optional<double> parse_cell(std::string_view cell, double factor) {
  const auto quantity = parse_quantity(cell);
  if (!quantity) {
    return std::nullopt;
  }
  if (quantity->unit.empty() || quantity->unit == "%") {
    return quantity->number * factor;
  }
  const size_t power = std::string_view("BkMGTP").find(quantity->unit);
  if (quantity->unit.size() != 1 || power == std::string_view::npos) {
    return std::nullopt;
  }
  return quantity->number * std::pow(kKib, static_cast<double>(power));
}

// Rounding can make a share a little more than 1. One far above that comes from a counter that wrapped or was reset.
double checked_share(double share) {
  if (share > 1.5) {
    return kUnknown;
  }
  return std::min(share, 1.0);
}

}  // namespace

std::optional<Banner> parse_banner(std::string_view line, bool day_first) {
  static const Pattern form(R"(^\s*Linux \S+ \(([^)]*)\)(.*?)(?:\((\d+) CPU\).*)?$)");
  if (!contains(line, "Linux ")) {
    return std::nullopt;
  }
  const Match match = form.find(line);
  if (!match) {
    return std::nullopt;
  }
  std::string_view date = match[2];
  std::string_view host = match[1];
  if (const bool is_address = host.find_first_not_of("0123456789.") == std::string_view::npos; !is_address) {
    host = cut(host, ".").first;
  }
  return Banner{std::string(host), consume_date(date, day_first), match.number(3)};
}

bool puts_day_first(Head head) {
  static const Pattern decimal_comma(R"(\s\d+,\d\d\s)");
  static const Pattern long_year(R"(\b\d\d/\d\d/\d{4}\b)");
  static const Pattern meridiem(R"(:\d\d [AP]M\b)");
  const auto shows = [&](const Pattern& pattern) {
    return std::ranges::any_of(head, [&](const std::string& line) { return pattern.find(line).found; });
  };
  // Two locales put the month first: C, which has a short year, and en_US, which has a 12-hour clock.
  return shows(decimal_comma) || (shows(long_year) && !shows(meridiem));
}

SysstatTable::SysstatTable(Words header) : width_(header.size()) {
  for (size_t i = 0; i < header.size(); ++i) {
    if (is_one_of(header[i], "CPU DEV IFACE Device Device:")) {
      name_position_ = i;
    }
    for (const SysstatHeading& heading : kSysstatHeadings) {
      if (is_one_of(header[i], heading.names)) {
        columns_.push_back({i, heading.stat, heading.factor});
      }
    }
  }
  ends_in_decimals_ = width_ > 1 && (header.back().starts_with('%') || header.back().ends_with("/s"));
}

bool SysstatTable::has(Stat stat) const { return std::ranges::find(columns_, stat, &Column::stat) != columns_.end(); }

std::string_view SysstatTable::name_in(Words row) const {
  if (name_position_ && *name_position_ < row.size()) {
    return row[*name_position_];
  }
  return std::string_view();
}

bool SysstatTable::read(Words row, Stats& stats) const {
  if (columns_.empty() || row.size() != width_ ||
      (ends_in_decimals_ && decimals_of(row.back()) < decimals_of(row[width_ - 2]) && !row.back().ends_with('%'))) {
    return false;
  }
  Stats added = stats;
  for (const Column& column : columns_) {
    added.set(column.stat, parse_cell(row[column.position], column.factor));
    if (!added.has(column.stat)) {
      return false;
    }
  }
  stats = added;
  return true;
}

Values host_values(const Stats& stats) {
  Values values;
  const double iowait = checked_share(stats[Stat::iowait]);
  values[Signal::cpu_iowait] = iowait;
  double busy = 1 - checked_share(stats[Stat::idle]);
  if (stats.has(Stat::iowait)) {
    busy -= iowait;
  }
  values[Signal::cpu_busy] = std::max(busy, 0.0);
  double available = stats[Stat::available];
  if (!is_known(available)) {  // old versions do not print it
    available = stats[Stat::free] + stats[Stat::buffers] + stats[Stat::cached];
  }
  values[Signal::memory_available] = available / kBytesPerMib;
  values[Signal::swap_in] = stats[Stat::swap_in];
  values[Signal::major_faults] = stats[Stat::major_faults];
  values[Signal::io_pressure] = checked_share(stats[Stat::io_pressure]);
  values[Signal::memory_pressure] = checked_share(stats[Stat::memory_pressure]);
  return values;
}

Values disk_values(const Stats& stats) {
  Values values;
  values[Signal::disk_busy] = checked_share(stats[Stat::busy]);
  values[Signal::disk_queue] = stats[Stat::queue];
  values[Signal::disk_reads] = stats[Stat::reads];
  values[Signal::disk_read_bytes] = stats[Stat::read_bytes];
  values[Signal::disk_write_bytes] = stats[Stat::write_bytes];
  double requests = stats[Stat::requests];
  if (!is_known(requests)) {
    requests = stats[Stat::reads] + stats[Stat::writes];
  }
  if (requests > 0 && stats.has(Stat::wait)) {
    values[Signal::disk_latency] = stats[Stat::wait];
  } else if (requests > 0) {
    const double waited =
        (stats[Stat::reads] * stats[Stat::read_wait]) + (stats[Stat::writes] * stats[Stat::write_wait]);
    values[Signal::disk_latency] = waited / requests;
  }
  return values;
}

bool is_pseudo_disk(std::string_view name) {
  // Without -p, old versions of sar name a device by its numbers.
  static const Pattern form(R"(^(?:loop|z?ram|dev[17]-)\d)");
  return form.find(name).found;
}

}  // namespace gpusleuth::series
