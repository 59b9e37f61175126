// The reports that iostat prints.

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/strings/pattern.hpp"
#include "base/text.hpp"
#include "formats/series/log_parser.hpp"
#include "formats/series/log_rows.hpp"
#include "formats/series/log_time.hpp"
#include "formats/series/tools/sysstat.hpp"

namespace gpusleuth::series {
namespace {

bool is_cpu_header(Words words) { return words.size() > 1 && words.front() == "avg-cpu:"; }

bool is_device_header(Words words) {
  return words.size() > 2 && (is_one_of(words.front(), "Device Device:") || words.back() == "Device") &&
         std::ranges::any_of(words, [](std::string_view word) { return is_one_of(word, "tps r/s w/s d/s f/s %util"); });
}

// The line that -t adds; old versions print "Time: 06:47:54 AM".
std::optional<Stamp> parse_time_line(std::string_view line, bool day_first) {
  line = trim(line);
  if (constexpr std::string_view kLabel = "Time:"; line.starts_with(kLabel)) {
    line.remove_prefix(kLabel.size());
  }
  const auto stamp = consume_stamp(line, day_first);
  if (stamp && stamp->has_seconds && trim(line).empty()) {
    return stamp;
  }
  return std::nullopt;
}

class IostatParser final : public LogParser {
 public:
  IostatParser(TimeBase time_base, bool day_first, bool starts_at_boot)
      : time_base_(time_base), day_first_(day_first), starts_at_boot_(starts_at_boot) {}

  bool parse_line(std::string_view line, std::vector<Point>& out) override {
    auto words = split_words(line);
    if (const auto banner = parse_banner(line, day_first_)) {
      end_report(out, true);
      banner_ = *banner;
      if (time_base_ != TimeBase::absolute) {
        banner_.day.reset();
      }
      log_clock_ = LogClock(banner_.day);
      disks_.clear();
      since_boot_ = starts_at_boot_;
    } else if (const auto stamp = parse_time_line(line, day_first_)) {
      end_report(out, true);
      time_ = log_clock_.place(*stamp);
    } else if (is_cpu_header(words)) {
      end_report(out, true);
      start_table(Words(words).subspan(1));
    } else if (is_device_header(words)) {
      // With -h, a report spreads each device over several tables.
      const std::string header = join(words, " ");
      if (header == first_header_) {
        end_report(out, true);
      }
      if (first_header_.empty()) {
        first_header_ = header;
      }
      start_table(words);
    } else {
      return parse_row(words, out);
    }
    return true;
  }

  void finish(std::vector<Point>& out) override { end_report(out, false); }

  [[nodiscard]] std::string_view format() const override { return "iostat"; }
  [[nodiscard]] TimeBase time_base() const override { return time_base_; }

  // Every report gives a point for each disk that was ever listed.
  [[nodiscard]] Status check_size() const override {
    constexpr size_t kMostDisks = 16384;
    if (disks_.size() > kMostDisks) {
      return fail("names more than {} disks of one host", kMostDisks);
    }
    return entities_.check_size();
  }

  [[nodiscard]] std::vector<std::string> notes() const override {
    if (!dropped_) {
      return {};
    }
    if (reports_ > 0) {
      return {"iostat's first report is the average since boot, and is left out."};
    }
    return {"iostat printed only the average since boot. Give it an interval: iostat -xt 1"};
  }

 private:
  struct Disk {
    EntityPointer entity;
    Stats stats;
    size_t table = 0;  // the last that listed it
  };

  void start_table(Words header) {
    table_ = SysstatTable(header);
    ++tables_;
    in_report_ = true;
  }

  bool parse_row(std::vector<std::string_view>& row, std::vector<Point>& out) {
    // Old versions put a long name on a line of its own.
    const std::string name_above = std::exchange(lone_word_, "");
    if (row.size() == 1) {
      lone_word_ = row.front();
    }
    if (row.size() <= 1) {
      return !first_header_.empty();
    }
    if (table_.has(Stat::idle)) {
      return table_.read(row, cpu_);
    }
    Stats trial;
    if (!name_above.empty() && !table_.read(row, trial)) {
      row.insert(row.begin(), name_above);
    }
    if (!table_.read(row, trial)) {
      // The table of discards holds none of our signals.
      return table_.empty() && !first_header_.empty() && parse_quantity(row.front());
    }
    const std::string_view name = table_.name_in(row);
    if (is_pseudo_disk(name)) {
      return true;
    }
    EntityPointer entity = entities_.find(EntityKind::disk, banner_.host, name);
    Disk& disk = disks_.try_emplace(std::string(name), Disk{std::move(entity)}).first->second;
    if (disk.table == tables_) {  // the headers were filtered out
      end_report(out, true);
      ++tables_;
    }
    in_report_ = true;
    disk.table = tables_;
    return table_.read(row, disk.stats);
  }

  // Turns the report that was being read into points. `complete` is false if the file ended, perhaps in its middle.
  void end_report(std::vector<Point>& out, bool complete) {
    if (!std::exchange(in_report_, false)) {
      return;
    }
    const bool since_boot = std::exchange(since_boot_, false);
    if (time_base_ == TimeBase::counted) {
      time_ = static_cast<double>(reports_);
    }
    if (time_ && since_boot) {
      dropped_ = true;
      describe_disks(*time_, out);
    } else if (time_) {
      ++reports_;
      add_points(*time_, complete, out);
    }
    last_table_before_ = tables_;
    first_header_.clear();
    time_.reset();
    cpu_ = {};
  }

  void describe_disks(double time, std::vector<Point>& out) const {
    for (const auto& [name, disk] : disks_) {
      out.push_back({time, disk.entity});
    }
  }

  void add_points(double time, bool complete, std::vector<Point>& out) {
    if (cpu_.has(Stat::idle)) {
      out.push_back({time, entities_.find(EntityKind::host, banner_.host, ""), host_values(cpu_)});
      out.back().values.set(Signal::cpus, banner_.cpus);
    }
    for (auto& [name, disk] : disks_) {
      const bool listed = disk.table > last_table_before_;
      if (!listed) {  // -z leaves out a device that did nothing
        for (const Stat stat : {Stat::requests, Stat::reads, Stat::writes, Stat::read_bytes, Stat::write_bytes,
                                Stat::queue, Stat::busy}) {
          if (disk.stats.has(stat)) {
            disk.stats[stat] = 0;
          }
        }
      }
      if (listed || (complete && !first_header_.empty())) {
        out.push_back({time, disk.entity, disk_values(disk.stats)});
      }
    }
  }

  TimeBase time_base_;
  bool day_first_;
  bool starts_at_boot_;  // false with -y, which leaves out the report of the averages since boot
  Banner banner_;
  LogClock log_clock_;
  Entities entities_;
  std::map<std::string, Disk> disks_;
  SysstatTable table_;
  std::string lone_word_;
  size_t tables_ = 0;
  size_t reports_ = 0;
  bool dropped_ = false;  // the report of the averages since boot

  // Of the report that is being read.
  bool in_report_ = false;
  bool since_boot_ = false;
  size_t last_table_before_ = 0;
  std::optional<double> time_;
  std::string first_header_;
  Stats cpu_;
};

}  // namespace

std::unique_ptr<LogParser> make_iostat_parser(Head head) {
  static const Pattern skips_first_report(R"(\biostat\b.* -[a-zA-Z]*y)");
  std::map<std::string, size_t> headers;
  size_t reports = 0;
  size_t stamps = 0;
  bool dated = false;
  bool starts_at_boot = true;
  for (const std::string& line : head) {
    if (const auto words = split_words(line); is_cpu_header(words) || is_device_header(words)) {
      reports = std::max(reports, ++headers[line]);
    } else if (const auto stamp = parse_time_line(line, false)) {
      ++stamps;
      dated = dated || stamp->day;
    } else if (const auto banner = parse_banner(line, false)) {
      dated = dated || banner->day;
    } else if (skips_first_report.find(line)) {
      starts_at_boot = false;
    }
  }
  if (reports == 0) {
    return nullptr;
  }
  // Most reports must have a time, since a single one may be the date in a title.
  TimeBase time_base = TimeBase::counted;
  if (stamps * 2 > reports) {
    time_base = dated ? TimeBase::absolute : TimeBase::relative;
  }
  return std::make_unique<IostatParser>(time_base, puts_day_first(head), starts_at_boot);
}

}  // namespace gpusleuth::series
