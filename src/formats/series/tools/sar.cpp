// The text that sar prints.

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "formats/series/log_parser.hpp"
#include "formats/series/log_rows.hpp"
#include "formats/series/log_time.hpp"
#include "formats/series/tools/sysstat.hpp"

namespace gpusleuth::series {
namespace {

// pidstat prints the same banner and clock, but none of these.
bool is_sar_heading(std::string_view word) {
  return is_one_of(word,
                   "%idle kbmemfree kbswpfree pswpin/s pgpgin/s bread/s proc/s runq-sz DEV IFACE %scpu %sio %smem");
}

bool is_sar_header(Words words) {
  return !words.empty() &&
         std::ranges::none_of(words, [](std::string_view word) { return parse_quantity(word).has_value(); });
}

// "Average:", "Moyenne :" or "平均時間：".
bool is_summary(std::string_view line) {
  const std::string_view label = line.substr(0, line.find_first_of("0123456789"));
  return contains_any(label.substr(0, 32), ":|：");
}

class SarParser final : public LogParser {
 public:
  SarParser(bool day_first, bool dated) : day_first_(day_first), dated_(dated) {}

  bool parse_line(std::string_view line, std::vector<Point>& out) override {
    const auto clock = consume_clock(line);
    if (!clock || !clock->has_seconds) {
      return parse_untimed_line(line, out);
    }
    const auto words = split_words(line);
    if (contains(line, "LINUX RESTART")) {
      ++restarts_;
      const auto cpus = leading_number(cut(line, "(").second);
      if (cpus) {
        banner_.cpus = cpus;
      }
      return true;
    }
    if (!words.empty() && words.front() == "COM") {
      return true;
    }
    if (is_sar_header(words)) {
      start_section(*clock, words);
      return true;
    }
    return in_section_ && (section_ == nullptr || parse_row(*section_, *clock, words, out));
  }

  void finish(std::vector<Point>& out) override {
    if (pending_.entity) {
      out.push_back(std::move(pending_));
      pending_ = {};
    }
  }

  [[nodiscard]] std::string_view format() const override { return "sar"; }
  [[nodiscard]] Status check_size() const override { return entities_.check_size(); }
  [[nodiscard]] TimeBase time_base() const override { return dated_ ? TimeBase::absolute : TimeBase::relative; }

  [[nodiscard]] std::vector<std::string> notes() const override {
    std::vector<std::string> notes;
    if (restarts_ > 0) {
      notes.push_back("sar recorded " + counted(restarts_, "restart") + " of the machine.");
    }
    if (averaged_cpus_) {
      notes.emplace_back("sar has no row for all CPUs, so the mean of those listed is used.");
    }
    return notes;
  }

 private:
  // Sections may take turns or follow one another, so each counts its own midnights.
  struct Section {
    SysstatTable table;
    LogClock clock_of_rows;
  };

  bool parse_untimed_line(std::string_view line, std::vector<Point>& out) {
    const auto banner = parse_banner(line, day_first_);
    if (!banner) {
      return in_section_ && is_summary(line);
    }
    finish(out);
    const std::optional<int> last_day = banner_.day;
    banner_ = *banner;
    if (!banner_.day) {
      banner_.day = last_day;
    }
    sections_.clear();
    section_ = nullptr;
    first_clock_.reset();
    in_section_ = has_all_cpus_ = false;
    return true;
  }

  void start_section(const Stamp& clock, Words header) {
    constexpr size_t kMostSections = 64;
    in_section_ = true;
    section_ = nullptr;
    first_clock_ = first_clock_.value_or(clock);
    const std::string key = join(header, " ");
    if (const auto found = sections_.find(key); found != sections_.end()) {
      section_ = &found->second;
      return;
    }
    Section section{SysstatTable(header), LogClock()};
    if (dated_) {
      section.clock_of_rows = LogClock(banner_.day);
    }
    const auto followed = {Stat::idle,         Stat::free,        Stat::swap_in,
                           Stat::major_faults, Stat::io_pressure, Stat::memory_pressure,
                           Stat::received,     Stat::read_bytes};
    if (sections_.size() < kMostSections &&
        std::ranges::any_of(followed, [&](Stat stat) { return section.table.has(stat); })) {
      // A section that starts after midnight must count that midnight too.
      constexpr double kHalfDay = 43200;
      if (first_clock_->second - clock.second > kHalfDay) {
        section.clock_of_rows.place(*first_clock_);
      }
      section.clock_of_rows.place(clock);
      section_ = &sections_.emplace(key, std::move(section)).first->second;
    }
  }

  bool parse_row(Section& section, const Stamp& clock, Words row, std::vector<Point>& out) {
    Stats stats;
    // A row without a day cannot stand among those that have one.
    if ((dated_ && !banner_.day) || !section.table.read(row, stats)) {
      return false;
    }
    const std::string_view name = section.table.name_in(row);
    const double time = section.clock_of_rows.place(clock);
    if (stats.has(Stat::read_bytes)) {
      if (!is_pseudo_disk(name)) {
        out.push_back({time, entities_.find(EntityKind::disk, banner_.host, name), disk_values(stats)});
      }
    } else if (stats.has(Stat::received)) {
      if (name != "lo") {
        add_interface(stats, host_values_at(section, time, out));
      }
    } else if (stats.has(Stat::idle) && name != "all") {
      // Old versions print zeros for a CPU that is offline.
      const bool online = std::ranges::any_of(
          row.subspan(1), [](std::string_view cell) { return contains_any(cell, "1|2|3|4|5|6|7|8|9"); });
      if (!has_all_cpus_ && online) {
        add_cpu(stats, host_values_at(section, time, out));
      }
    } else {
      Values& values = host_values_at(section, time, out);
      values = host_values(stats);
      if (stats.has(Stat::idle)) {
        has_all_cpus_ = true;
        values.set(Signal::cpus, banner_.cpus);
      }
    }
    return true;
  }

  // The host's point for this section and time, which several rows may add to.
  Values& host_values_at(const Section& section, double time, std::vector<Point>& out) {
    if (!pending_.entity || pending_section_ != &section || pending_.time != time) {
      finish(out);
      pending_ = {time, entities_.find(EntityKind::host, banner_.host, "")};
      pending_section_ = &section;
      pending_cpus_ = 0;
    }
    return pending_.values;
  }

  void add_cpu(const Stats& stats, Values& mean) {
    const Values cpu = host_values(stats);
    ++pending_cpus_;
    for (const Signal signal : {Signal::cpu_busy, Signal::cpu_iowait}) {
      if (pending_cpus_ == 1) {
        mean[signal] = cpu[signal];
      } else {
        mean[signal] += (cpu[signal] - mean[signal]) / pending_cpus_;
      }
    }
    mean.set(Signal::cpus, banner_.cpus);
    averaged_cpus_ = true;
  }

  // The host's network signals are those of its busiest interface.
  static void add_interface(const Stats& stats, Values& most) {
    most[Signal::network_rx_bytes] = std::fmax(most[Signal::network_rx_bytes], stats[Stat::received]);
    most[Signal::network_tx_bytes] = std::fmax(most[Signal::network_tx_bytes], stats[Stat::sent]);
    // sar also prints 0 where the link's speed is not known.
    if (stats[Stat::link_load] > 0) {
      most[Signal::network_load] = std::fmax(most[Signal::network_load], std::min(stats[Stat::link_load], 1.0));
    }
  }

  bool day_first_;
  bool dated_;
  Banner banner_;
  Entities entities_;
  std::map<std::string, Section> sections_;
  Section* section_ = nullptr;  // null in one that holds none of our signals
  bool in_section_ = false;
  std::optional<Stamp> first_clock_;
  Point pending_;
  const Section* pending_section_ = nullptr;
  int pending_cpus_ = 0;
  bool has_all_cpus_ = false;
  bool averaged_cpus_ = false;
  int restarts_ = 0;
};

}  // namespace

std::unique_ptr<LogParser> make_sar_parser(Head head) {
  bool dated = false;
  for (std::string_view line : head) {
    if (const auto banner = parse_banner(line, false)) {
      dated = banner->day.has_value();
    } else if (const auto clock = consume_clock(line); clock && clock->has_seconds) {
      const auto words = split_words(line);
      if (is_sar_header(words) && std::ranges::any_of(words, is_sar_heading) && !contains(line, "avg-cpu")) {
        return std::make_unique<SarParser>(puts_day_first(head), dated);
      }
    }
  }
  return nullptr;
}

}  // namespace gpusleuth::series
