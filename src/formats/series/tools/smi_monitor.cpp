// A log of `nvidia-smi dmon` or `nvidia-smi pmon`.

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "formats/series/log_parser.hpp"
#include "formats/series/log_rows.hpp"
#include "formats/series/log_time.hpp"
#include "model/readings/field.hpp"

namespace gpusleuth::series {
namespace {

struct MonitorHeading {
  std::string_view names;
  Signal signal;
  double factor = 1;
};

constexpr auto kMonitorHeadings = std::to_array<MonitorHeading>({
    {"pwr", Signal::power},
    {"gtemp temp", Signal::gpu_temp},
    {"mtemp", Signal::memory_temp},
    {"sm", Signal::gpu_util},
    {"mem", Signal::memory_util},
    {"mclk", Signal::memory_clock},
    {"pclk", Signal::sm_clock},
    {"pviol", Signal::clock_events, 0x4},   // the bit of the power cap
    {"tviol", Signal::clock_events, 0x20},  // that of a thermal slowdown
    {"fb", Signal::fb_used},
    {"rxpci", Signal::pcie_rx_bytes, 1e6},
    {"txpci", Signal::pcie_tx_bytes, 1e6},
    {"gract", Signal::graphics_active, 0.01},
    {"smutil", Signal::sm_active, 0.01},
    {"smocc", Signal::sm_occupancy, 0.01},
    {"mmaact", Signal::tensor_active, 0.01},
    {"dram", Signal::dram_active, 0.01},
    {"fp64", Signal::fp64_active, 0.01},
    {"fp32", Signal::fp32_active, 0.01},
    {"fp16", Signal::fp16_active, 0.01},
    {"pcirx", Signal::pcie_rx_bytes, kBytesPerMib},
    {"pcitx", Signal::pcie_tx_bytes, kBytesPerMib},
    {"nvlrx", Signal::nvlink_rx_bytes, kBytesPerMib},
    {"nvltx", Signal::nvlink_tx_bytes, kBytesPerMib},
});

// A line's time and the words after it. The time comes from the option -o, from a pipe through `ts`, or from both. The
// words point into `buffer`.
struct MonitorLine {
  std::optional<Stamp> stamp;
  std::vector<std::string_view> words;
  std::vector<size_t> ends;  // the column at which each word ends

  MonitorLine(std::string_view raw, std::string& buffer) {
    buffer = raw;
    std::ranges::replace(buffer, ',', ' ');
    std::ranges::replace(buffer, '#', ' ');
    std::string_view text = buffer;
    stamp = consume_stamp(text);
    if (const auto own = consume_stamp(text); own && stamp && (own->day || !stamp->day)) {
      stamp = own;
    }
    for (std::string_view word = consume_word(text); !word.empty(); word = consume_word(text)) {
      if (!words.empty() || !is_one_of(word, "Date Time YYYYMMDD HH:MM:SS")) {
        words.push_back(word);
        ends.push_back(buffer.size() - text.size());
      }
    }
  }

  [[nodiscard]] std::optional<unsigned> gpu() const {
    if (words.size() > 1) {
      return parse_number<unsigned>(words.front());
    }
    return std::nullopt;
  }
};

struct Header {
  std::vector<const MonitorHeading*> columns;  // null for one that is not followed
  std::vector<size_t> ends;
  bool per_process = false;
};

std::optional<Header> parse_header(const MonitorLine& line) {
  if (line.words.size() < 3 || line.words.front() != "gpu") {
    return std::nullopt;
  }
  Header header{.ends = line.ends, .per_process = line.words[1] == "pid"};
  size_t known = 0;
  for (const std::string_view word : line.words) {
    const auto* heading =
        std::ranges::find_if(kMonitorHeadings, [&](const MonitorHeading& each) { return is_one_of(word, each.names); });
    if (heading == kMonitorHeadings.end()) {
      heading = nullptr;
    }
    header.columns.push_back(heading);
    if (heading != nullptr || is_one_of(word, "pid type command bar1 ccpm enc dec jpg ofa sbecc dbecc pci")) {
      ++known;
    }
  }
  if (known >= 2 && known * 2 >= line.words.size()) {
    return header;
  }
  return std::nullopt;
}

class SmiMonitorParser final : public LogParser {
 public:
  SmiMonitorParser(bool per_process, TimeBase time_base) : per_process_(per_process), time_base_(time_base) {}

  bool parse_line(std::string_view raw, std::vector<Point>& out) override {
    const MonitorLine line(raw, buffer_);
    const auto index = line.gpu();
    if (!index) {
      const auto header = parse_header(line);
      header_ = header.value_or(header_);
      return header || (!line.words.empty() && line.words.front() == "Idx");
    }
    const size_t width = header_.columns.size();
    const bool timed = time_base_ != TimeBase::counted;
    // pmon's last column is a command, which may hold blanks.
    const bool has_all_columns = line.words.size() == width || (per_process_ && line.words.size() > width);
    if (width == 0 || header_.per_process != per_process_ || (timed && !line.stamp) || !has_all_columns) {
      return false;
    }
    auto gpu = gpus_.find(EntityKind::gpu, "", std::to_string(*index));
    std::optional<double> time;
    if (timed && line.stamp) {
      time = log_clock_.place(*line.stamp);
    }
    Point point{0, std::move(gpu), values_in(line)};
    if (per_process_) {
      add_process(std::move(point), parse_number<unsigned>(line.words[1]), time, out);
    } else {
      point.time = samples_.place(point.entity.get(), time);
      out.push_back(std::move(point));
    }
    return true;
  }

  void finish(std::vector<Point>& out) override {
    if (sum_.entity) {
      out.push_back(std::exchange(sum_, {}));
    }
    pids_.clear();
  }

  [[nodiscard]] std::string_view format() const override {
    if (per_process_) {
      return "nvidia-smi-pmon";
    }
    return "nvidia-smi-dmon";
  }
  [[nodiscard]] Status check_size() const override { return gpus_.check_size(); }
  [[nodiscard]] TimeBase time_base() const override { return time_base_; }

  [[nodiscard]] std::vector<std::string> notes() const override {
    if (impossible_rates_ == 0) {
      return {};
    }
    return {"PCIe rates higher than any link can carry are left out of " + counted(impossible_rates_, "row") + "."};
  }

 private:
  Values values_in(const MonitorLine& line) {
    // Numbers end under their headings, so one that ends early is cut.
    const size_t last = header_.columns.size() - 1;
    const bool cut_short = line.ends[last] == buffer_.size() && line.ends[last - 1] == header_.ends[last - 1] &&
                           line.ends[last] < header_.ends[last];
    Values values;
    size_t whole_columns = header_.columns.size();
    if (cut_short) {
      --whole_columns;
    }
    for (size_t i = 1; i < whole_columns; ++i) {
      const MonitorHeading* heading = header_.columns[i];
      const double number = parse_number<double>(line.words[i]).value_or(-1);
      if (heading == nullptr || number < 0) {
        continue;
      }
      double& value = values[heading->signal];
      if (heading->signal == Signal::clock_events) {
        value = std::fmax(value, 0);  // fmax() turns kUnknown into 0
        if (number > 0) {
          value += heading->factor;
        }
      } else {
        value = number * heading->factor;
      }
    }
    constexpr double kFastestLink = 128e9;  // PCIe 6 x16
    if (values[Signal::pcie_rx_bytes] > kFastestLink || values[Signal::pcie_tx_bytes] > kFastestLink) {
      values[Signal::pcie_rx_bytes] = values[Signal::pcie_tx_bytes] = kUnknown;
      ++impossible_rates_;
    }
    return values;
  }

  // Adds a row of pmon to its GPU's sum. A GPU's processes stand together in a sample, and a GPU without any has one
  // row of dashes.
  void add_process(Point row, std::optional<unsigned> pid, std::optional<double> time, std::vector<Point>& out) {
    if (row.entity != sum_.entity || time != sum_time_ || !pid || pids_.empty() || pids_.contains(*pid)) {
      finish(out);
      sum_ = {samples_.place(row.entity.get(), time), row.entity};
      sum_time_ = time;
    }
    if (pid) {
      pids_.insert(*pid);
    }
    // A process shows a dash when it did nothing, but also on a GPU that cannot measure it.
    measures_processes_ = measures_processes_ || row.values.has(Signal::gpu_util);
    for (const MonitorHeading* heading : header_.columns) {
      if (heading != nullptr) {
        const Signal signal = heading->signal;
        const bool is_share = signal != Signal::fb_used;
        if (row.values.has(signal) || !pid || (is_share && measures_processes_)) {
          double& sum = sum_.values[signal];
          sum = std::fmax(sum, 0) + std::fmax(row.values[signal], 0);
          if (is_share) {
            sum = std::min(sum, 100.0);
          }
        }
      }
    }
  }

  bool per_process_;
  TimeBase time_base_;
  std::string buffer_;
  Header header_;
  Entities gpus_;
  LogClock log_clock_;
  SampleTimes samples_;
  double impossible_rates_ = 0;
  Point sum_;
  std::optional<double> sum_time_;
  std::set<unsigned> pids_;
  bool measures_processes_ = false;
};

}  // namespace

std::unique_ptr<LogParser> make_smi_monitor_parser(Head head) {
  std::optional<Header> header;
  std::string buffer;
  for (const std::string& raw : head) {
    const MonitorLine line(raw, buffer);
    if (!header) {
      // Some other CSV may start with a column "gpu" too.
      if (contains(raw, "#") || !contains(raw, ",") || contains(raw, "gtemp")) {
        header = parse_header(line);
      }
    } else if (line.gpu()) {
      return std::make_unique<SmiMonitorParser>(header->per_process, time_base_of(line.stamp));
    }
  }
  if (!header) {
    return nullptr;
  }
  return std::make_unique<SmiMonitorParser>(header->per_process, TimeBase::counted);
}

}  // namespace gpusleuth::series
