// A CSV with a time, and either a column for each field or the pair metric, value.

#include <unordered_map>

#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "formats/dcgmi.hpp"
#include "formats/series/cells.hpp"
#include "formats/series/log_parser.hpp"
#include "formats/series/log_rows.hpp"
#include "formats/series/log_time.hpp"
#include "model/dcgm_signal.hpp"

namespace gpusleuth::series {
namespace {

struct Target {
  Signal signal{};
  double factor = 1;
  bool stands_in = false;  // for a better field that the row may have too
  bool is_share = info(signal).unit == "0 to 1" && factor == 1;
};

std::optional<Target> find_target(std::string_view name) {
  if (const auto signal = find_signal(name)) {
    return Target{*signal};
  }
  // Some tools show a column's name as words.
  const auto field = find_dcgm_signal(contains(name, " ") ? upper_case(join(split_words(name), "_")) : name);
  return field ? std::optional(Target{field->signal, field->factor, field->stands_in}) : std::nullopt;
}

// An export puts an apostrophe before what a spreadsheet would take for a formula.
std::string text_of(std::string_view cell) {
  std::string text(cell.size() > 1 && cell[0] == '\'' && contains("=+-@", cell.substr(1, 1)) ? cell.substr(1) : cell);
  for (size_t at = text.find("\"\""); at != std::string::npos; at = text.find("\"\"", at + 1)) {
    text.erase(at, 1);
  }
  return text;
}

std::optional<double> time_in(std::string_view cell, bool day_first) {
  constexpr double kYear5000 = 1e11;
  if (const auto serial = parse_serial_date(cell)) {
    return Timeline().place(*serial);
  }
  std::string text(cell);
  // 20250714080000 is too long for milliseconds, and too short for microseconds.
  if (cell.size() == 14 && cell.find_first_not_of("0123456789") == cell.npos) {
    text = fmt::format("{}-{}-{} {}:{}:{}", cell.substr(0, 4), cell.substr(4, 2), cell.substr(6, 2), cell.substr(8, 2),
                       cell.substr(10, 2), cell.substr(12));
  }
  std::ranges::replace(text, ',', '.');
  if (auto number = parse_number<double>(text)) {
    // Milliseconds, microseconds and nanoseconds.
    while (*number > kYear5000) {
      *number /= 1000;
    }
    return number >= 0 ? number : std::nullopt;
  }
  std::ranges::replace(text, '/', '-');
  if (const auto whole = parse_timestamp(text)) {
    return *whole + leading_number(fmt::format("0.{}", cut(text, ".").second)).value_or(0);
  }
  const auto stamp = take_stamp(cell, day_first);
  return stamp && stamp->day && cell.empty() ? std::optional(Timeline().place(*stamp)) : std::nullopt;
}

enum Role : uint8_t { kTime, kHost, kGpu, kDisk, kModel, kWorkload, kMetric, kValue };
constexpr std::array<std::string_view, 8> kRoleNames{"timestamp time",
                                                     "host hostname node",
                                                     "gpu gpu_id gpu_index index",
                                                     "disk",
                                                     "model modelname",
                                                     "workload",
                                                     "metric",
                                                     "value"};

struct Layout {
  std::string header;
  char separator = ',';
  size_t width = 0;
  std::array<std::optional<size_t>, kRoleNames.size()> roles{};
  std::vector<std::pair<size_t, Target>> fields;

  [[nodiscard]] bool is_long() const { return roles[kMetric] && roles[kValue]; }

  void split(std::string_view line, Cells& cells) const {
    split_cells(line, separator, cells);
    if (separator != ' ' || cells.size() == width) {
      return;
    }
    // Where a tab has become one blank, a date and its clock are two words.
    cells = split_words(line);
    if (const size_t at = roles[kTime].value_or(cells.size());
        at + 1 < cells.size() && !contains(cells[at], ":") && contains(cells[at + 1], ":")) {
      cells[at] = std::string_view(cells[at].begin(), cells[at + 1].end());
      cells.erase(cells.begin() + static_cast<ptrdiff_t>(at) + 1);
    }
  }
};

// The first of the names counts wherever it stands: beside "gpu", an "index" only numbers the rows.
std::optional<size_t> find_column(const Cells& headings, std::string_view names) {
  for (const std::string_view name : split_words(names)) {
    if (const auto found = std::ranges::find(headings, name, lower_case); found != headings.end()) {
      return static_cast<size_t>(found - headings.begin());
    }
  }
  return std::nullopt;
}

std::optional<Layout> read_header(std::string_view line) {
  if (!contains(lower_case(line), "time")) {
    return std::nullopt;
  }
  const auto most_used = [&](char c) { return std::ranges::count(line, c); };
  const char separator = std::ranges::max({',', ';', '\t', '|'}, {}, most_used);
  Layout layout{std::string(line), most_used(separator) > 0 ? separator : ' '};
  Cells cells;
  layout.split(line, cells);
  layout.width = cells.size();
  for (size_t role = 0; role < kRoleNames.size(); ++role) {
    layout.roles.at(role) = find_column(cells, kRoleNames.at(role));
  }
  for (size_t at = 0; at < cells.size(); ++at) {
    if (const auto target = find_target(cells[at])) {
      layout.fields.emplace_back(at, *target);
    }
  }
  std::ranges::stable_partition(layout.fields, [](const auto& field) { return field.second.stands_in; });
  return layout.roles[kTime] && (layout.is_long() || !layout.fields.empty()) ? std::optional(layout) : std::nullopt;
}

class TableParser final : public LogParser {
 public:
  TableParser(Layout layout, Head rows) : layout_(std::move(layout)), numbers_(layout_.separator) {
    for (const std::string& line : rows) {
      layout_.split(line, cells_);
      if (fits()) {
        study_row();
      }
    }
  }

  bool take(std::string_view line, std::vector<Point>& out) override {
    if (line == layout_.header) {
      return started_ = true;
    }
    if (!started_) {
      return true;
    }
    layout_.split(line, cells_);
    if (fits() && read_time()) {
      add_points(out);
      return true;
    }
    // Tables that were joined need not have the same columns.
    if (auto other = read_header(line)) {
      numbers_ = other->separator == layout_.separator ? numbers_ : CellNumbers(other->separator);
      layout_ = std::move(*other);
      return true;
    }
    if (line.starts_with('|') && line.find_first_not_of("|-: ") == line.npos) {  // Markdown's rule under the header
      return true;
    }
    note_refusal();
    return false;
  }

  [[nodiscard]] std::string_view format() const override { return "table"; }
  [[nodiscard]] Status check_size() const override { return check_entity_count(entities_.size()); }
  [[nodiscard]] TimeBase time_base() const override { return TimeBase::absolute; }

  [[nodiscard]] std::vector<std::string> notes() const override {
    std::vector<std::string> notes{time_note_, std::string(width_note_), numbers_.note()};
    std::erase(notes, "");
    for (const auto& [signal, example] : refused_) {
      notes.push_back(fmt::format("cells of {} such as '{}' are left out: it takes plain numbers ({})",
                                  info(signal).name, example, info(signal).unit));
    }
    return notes;
  }

 private:
  struct Known {
    std::string model;
    std::string workload;
    EntityPointer entity;
  };

  [[nodiscard]] std::string_view cell(Role role) const {
    const auto place = layout_.roles.at(role);
    return place ? cells_[*place] : std::string_view();
  }

  // Spreadsheets pad every row to the widest one.
  [[nodiscard]] bool fits() const {
    return cells_.size() >= layout_.width &&
           std::ranges::all_of(std::span(cells_).subspan(layout_.width), &std::string_view::empty);
  }

  void study_row() {
    for (const auto& [at, target] : layout_.fields) {
      numbers_.study(cells_[at]);
    }
    numbers_.study(cell(kValue));
    learn_date_order();
  }

  // Returns whether the row's date can be read in one way only.
  bool learn_date_order() {
    const DateOrder order = order_of_date(cell(kTime));
    if (!day_first_ && (order == DateOrder::day_first || order == DateOrder::month_first)) {
      day_first_ = order == DateOrder::day_first;
    }
    return order != DateOrder::either || day_first_.has_value();
  }

  bool read_time() {
    if (cell(kTime) != time_text_) {
      time_text_ = cell(kTime);
      time_ = learn_date_order() ? time_in(time_text_, day_first_.value_or(false)) : std::nullopt;
    }
    return time_.has_value();
  }

  void note_refusal() {
    if (fits() && time_note_.empty() && !time_text_.empty()) {
      time_note_ =
          fmt::format("the time '{:.40}' {} like 2025-07-14T08:00:00Z", time_text_,
                      learn_date_order() ? "is neither Unix seconds nor"
                                         : "may have the day or the month first, so such rows are left out; write it");
    } else if (!fits() && layout_.separator == ' ') {
      width_note_ = "blanks part its columns, so rows with a blank or nothing in a cell are left out; save it as CSV";
    } else if (!fits() && cells_.size() > layout_.width) {
      width_note_ = "rows with more cells than the header are left out; a cell that holds a comma needs quotes";
    }
  }

  void add_points(std::vector<Point>& out) {
    std::array<size_t, kEntityKindNames.size()> places{};
    const auto put = [&](const Target& target, std::string_view text) {
      if (const double value = read_value(target, text); is_known(value)) {
        const EntityKind kind = info(target.signal).kind;
        size_t& place = places.at(static_cast<size_t>(kind));
        if (place == 0) {
          out.emplace_back().time = time_.value_or(0);
          out.back().entity = entity(kind);
          place = out.size();
        }
        out[place - 1].values[target.signal] = value * target.factor;
      }
    };
    for (const auto& [at, target] : layout_.fields) {
      put(target, cells_[at]);
    }
    if (const auto target = layout_.is_long() ? named_target(cell(kMetric)) : std::nullopt) {
      put(*target, cell(kValue));
    }
  }

  double read_value(const Target& target, std::string_view text) {
    if (text.empty()) {
      return kUnknown;
    }
    const double value = numbers_.read(text);
    if (is_dcgm_blank(value)) {
      return kUnknown;
    }
    const bool is_no_share = target.is_share && value > 1.01;
    if (is_no_share || (!is_known(value) && text.find_first_of("0123456789") != std::string_view::npos)) {
      refused_.try_emplace(target.signal, text.substr(0, 20));
      return kUnknown;
    }
    return std::isfinite(value * target.factor) ? value : kUnknown;
  }

  std::optional<Target> named_target(std::string_view name) {
    constexpr size_t kMostNames = 4096;
    if (targets_.size() > kMostNames) {
      targets_.clear();
    }
    const auto [entry, is_new] = targets_.try_emplace(key_.assign(name));
    return entry->second = is_new ? find_target(name) : entry->second;
  }

  const EntityPointer& entity(EntityKind kind) {
    const bool is_gpu = kind == EntityKind::gpu;
    const std::string_view name = is_gpu ? cell(kGpu) : (kind == EntityKind::disk ? cell(kDisk) : "");
    const std::string_view workload = is_gpu || kind == EntityKind::job ? cell(kWorkload) : "";
    key_.clear();
    key_ += static_cast<char>(kind);
    key_ += cell(kHost);
    key_ += '\n';
    key_ += name;
    Known& known = entities_[key_];
    const std::string_view model = is_gpu && !cell(kModel).empty() ? cell(kModel) : known.model;
    if (!known.entity || known.model != model || known.workload != workload) {
      // A column with empty cells comes out of pandas as 0.0, 1.0.
      const double index = is_gpu && name.empty() ? 0 : (is_gpu ? CellNumbers().read(name) : kUnknown);
      const std::string own_name = index >= 0 ? fmt::format("{}", index) : text_of(name);
      known = {std::string(model), std::string(workload),
               std::make_shared<const Entity>(
                   Entity{kind, text_of(cell(kHost)), own_name, text_of(model), text_of(workload)})};
    }
    return known.entity;
  }

  Layout layout_;
  CellNumbers numbers_;
  std::optional<bool> day_first_;
  bool started_ = false;
  Cells cells_;
  std::string time_text_;
  std::optional<double> time_;
  std::string time_note_;
  std::string_view width_note_;
  std::map<Signal, std::string> refused_;  // an example of each
  std::string key_;
  std::unordered_map<std::string, std::optional<Target>> targets_;
  std::unordered_map<std::string, Known> entities_;
};

}  // namespace

std::unique_ptr<LogParser> make_table_parser(Head head) {
  for (size_t at = 0; at < head.size(); ++at) {
    if (auto layout = read_header(head[at])) {
      return std::make_unique<TableParser>(std::move(*layout), head.subspan(at + 1));
    }
  }
  return nullptr;
}

}  // namespace gpusleuth::series
