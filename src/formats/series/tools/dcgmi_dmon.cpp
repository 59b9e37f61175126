// A log of `dcgmi dmon`.

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/strings/pattern.hpp"
#include "base/text.hpp"
#include "formats/metrics/dcgmi.hpp"
#include "formats/series/log_parser.hpp"
#include "formats/series/log_rows.hpp"
#include "formats/series/log_time.hpp"

namespace gpusleuth::series {
namespace {

// Returns the fields' tags from a header: "#Entity GRACT", or the older "# Entity GRACT" and "# GPU GRACT".
std::optional<std::string_view> tags_of(std::string_view line) {
  static const Pattern form(R"(^\s*(?:#\s*)?(?:Entity|GPU)((?:\s+[A-Z][A-Z0-9_]{2,})+)\s*$)");
  static const Pattern ours(R"(\b(?:GRACT|SMACT|SMOCC|TENSO|DRAMA|GPUTL|MCUTL|TMPTR|SMCLK|FBUSD|PCI[TR]X)\b)");
  const Match match = form.find(line);
  if (match && (contains(line, "Entity") || ours.find(line))) {
    return match[1];
  }
  return std::nullopt;
}

// The tags of signals that have no Field, and that DmonParser therefore skips.
constexpr auto kOtherTags = std::to_array<std::pair<std::string_view, Signal>>({
    {"GTLIMIT", Signal::temp_margin},
    {"ECCTHRSRM", Signal::sram_limit_exceeded},
    {"MEMUNR", Signal::memory_unrepairable},
    {"GPURECOV", Signal::recovery_action},
});

class DcgmiDmonParser final : public LogParser {
 public:
  explicit DcgmiDmonParser(TimeBase time_base) : time_base_(time_base) {}

  bool parse_line(std::string_view line, std::vector<Point>& out) override {
    auto stamp = consume_stamp(line);
    if (time_base_ == TimeBase::counted) {
      stamp.reset();
    }
    if (const auto tags = tags_of(line)) {
      read_header(*tags);
      return true;
    }
    auto words = split_words(line);
    if (width_ == 0 || words.empty()) {
      return false;
    }
    // Skip the line of units, and the rows of entities that the analyser does not follow.
    std::string_view first_word = words[0];
    if (first_word == "#" && words.size() > 1) {
      first_word = words[1];
    }
    if (is_one_of(first_word, "ID Id GPU-CI vGPU Switch Link CPU Core")) {
      return true;
    }
    if (parse_number<unsigned>(words.front())) {
      words.insert(words.begin(), "GPU");
    }
    const std::string model = extract_model(words);
    if (words.size() != width_ + 2 || !words.front().starts_with("GPU") ||
        (time_base_ != TimeBase::counted && !stamp)) {
      return false;
    }
    if (is_cut(line, words.back())) {
      words.back() = "N/A";
    }
    const auto row = dmon_.feed(join(words, " "));
    if (row) {
      add_point(*row, model, stamp, out);
      for (const auto& [at, signal] : other_columns_) {
        if (const auto value = parse_number<double>(words[at + 2]); value && !is_dcgm_blank(*value)) {
          out.back().values[signal] = *value;
        }
      }
    }
    return row.has_value();
  }

  [[nodiscard]] std::string_view format() const override { return "dcgmi-dmon"; }
  [[nodiscard]] Status check_size() const override { return gpus_.check_size(); }
  [[nodiscard]] TimeBase time_base() const override { return time_base_; }

 private:
  void read_header(std::string_view tags) {
    const auto names = split_words(tags);
    width_ = names.size();
    model_position_ = static_cast<size_t>(std::ranges::find(names, "DVNAM") - names.begin());
    other_columns_.clear();
    for (const auto& [tag, signal] : kOtherTags) {
      if (const auto name = std::ranges::find(names, tag); name != names.end()) {
        other_columns_.emplace_back(static_cast<size_t>(name - names.begin()), signal);
      }
    }
    dmon_.feed("#Entity" + std::string(tags));
  }

  // Returns the GPU's model, which may be several words. It leaves one of them in `words`, so that the columns line up.
  std::string extract_model(std::vector<std::string_view>& words) const {
    if (model_position_ >= width_ || words.size() < width_ + 2) {
      return {};
    }
    const auto first = words.begin() + static_cast<ptrdiff_t>(model_position_ + 2);
    const auto end = first + static_cast<ptrdiff_t>(words.size() - width_ - 1);
    std::string model = join(std::span(first, end), " ");
    words.erase(first + 1, end);
    if (model == "N/A") {
      return "";
    }
    return model;
  }

  // Whether the row's last cell was cut off. dcgmi prints three decimals or none, and blanks after the last cell.
  bool is_cut(std::string_view line, std::string_view last) {
    const bool padded = line.ends_with(' ');
    const bool had_padding = std::exchange(padded_, padded);
    const size_t had_decimals = std::exchange(decimals_, decimals_of(last));
    return !padded && (decimals_ < had_decimals || (had_padding && decimals_ < 3));
  }

  void add_point(const DmonRow& row, const std::string& model, const std::optional<Stamp>& stamp,
                 std::vector<Point>& out) {
    std::string name = std::to_string(row.entity);
    if (row.is_instance) {
      name = "GPU-I " + name;
    }
    auto gpu = gpus_.find(name, [&] { return Entity{.kind = EntityKind::gpu, .name = name, .model = model}; });
    Values values = values_of(row.readings);
    for (const auto& [signal, substitute] : {std::pair(Signal::power, Field::power_instant),
                                             std::pair(Signal::power_limit, Field::power_limit_enforced)}) {
      if (!values.has(signal)) {
        values[signal] = row.readings.get(substitute).value_or(kUnknown);
      }
    }
    std::optional<double> row_time;
    if (stamp) {
      row_time = log_clock_.place(*stamp);
    }
    const double time = samples_.place(gpu.get(), row_time);
    out.push_back({time, std::move(gpu), values});
  }

  TimeBase time_base_;
  DmonParser dmon_;
  size_t width_ = 0;
  size_t model_position_ = 0;
  std::vector<std::pair<size_t, Signal>> other_columns_;
  bool padded_ = false;
  size_t decimals_ = 0;
  Entities gpus_;
  LogClock log_clock_;
  SampleTimes samples_;
};

}  // namespace

std::unique_ptr<LogParser> make_dcgmi_dmon_parser(Head head) {
  static const Pattern row(R"(^\s*(?:GPU(?:-I)?\s+)?\d+\s+\S)");
  bool has_header = false;
  for (std::string_view line : head) {
    const auto stamp = consume_stamp(line);
    if (tags_of(line)) {
      has_header = true;
    } else if (has_header && row.find(line)) {
      return std::make_unique<DcgmiDmonParser>(time_base_of(stamp));
    }
  }
  if (!has_header) {
    return nullptr;
  }
  return std::make_unique<DcgmiDmonParser>(TimeBase::counted);
}

}  // namespace gpusleuth::series
