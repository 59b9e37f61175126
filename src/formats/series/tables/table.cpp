// Parses a table that has a time column. A wide table has a column for each field, and a long one has the two columns
// "metric" and "value".

#include <unordered_map>

#include "base/text.hpp"
#include "formats/metrics/dcgmi.hpp"
#include "formats/series/log_parser.hpp"
#include "formats/series/log_time.hpp"
#include "formats/series/tables/column_units.hpp"
#include "formats/series/tables/table_entities.hpp"

namespace gpusleuth::series {
namespace {

using ColumnRole = TableRole;
using Part = TableEntities::Part;

// A time's cell holds either Unix seconds, or a date and a clock.
struct TimeCell {
  double unix_seconds = kUnknown;
  std::optional<Stamp> stamp;

  [[nodiscard]] bool is_read() const { return stamp || is_known(unix_seconds); }
};

TimeCell time_in(std::string_view cell, bool day_first) {
  constexpr double kYear5000 = 1e11;
  if (const auto serial = parse_serial_date(cell)) {
    return {.stamp = serial};
  }
  std::string text(cell);
  // 20250714080000 is too long for milliseconds, and too short for microseconds.
  if (cell.size() == 14 && cell.find_first_not_of("0123456789") == cell.npos) {
    text = fmt::format("{}-{}-{} {}:{}:{}", cell.substr(0, 4), cell.substr(4, 2), cell.substr(6, 2), cell.substr(8, 2),
                       cell.substr(10, 2), cell.substr(12));
  }
  std::string with_point = text;
  std::ranges::replace(with_point, ',', '.');
  if (auto number = parse_number<double>(with_point)) {
    // Milliseconds, microseconds and nanoseconds.
    while (*number > kYear5000) {
      *number /= 1000;
    }
    if (*number < 0) {
      return {};
    }
    return {*number};
  }
  // 08.05.10 could be a date, but is more likely a time of day.
  std::string_view rest = text;
  if (consume_clock(rest) && rest.empty()) {
    return {};
  }
  rest = text;
  if (const auto day = consume_date(rest, day_first); day && rest.empty()) {
    return {.stamp = Stamp{day}};  // a date alone means its midnight
  }
  rest = text;
  if (const auto stamp = consume_stamp(rest, day_first); stamp && stamp->day && rest.empty()) {
    return {.stamp = stamp};
  }
  return {};
}

class TableParser final : public LogParser {
 public:
  TableParser(TableLayout layout, Head rows) : layout_(std::move(layout)), numbers_(layout_.separator) {
    for (const std::string& line : rows) {
      for_each_cell_of(line, [&](const TableTarget& /*target*/, std::string_view text) { numbers_.study(text); });
    }
    for (const std::string& line : rows) {
      study(line);
    }
  }

  bool study(std::string_view line) override {
    const auto study_cell = [&](const TableTarget& target, std::string_view text) {
      if (const double value = numbers_.read(text); target.unit.empty() && !is_dcgm_blank(value)) {
        units_.study(target.signal, value * target.factor);
      }
    };
    if (for_each_cell_of(line, study_cell)) {
      has_doubtful_date_ = !learn_date_order() || has_doubtful_date_;
      // Our own exports say in this column that their times are not real ones.
      if (cell(ColumnRole::time_base) == "counted") {
        time_base_ = TimeBase::counted;
      } else if (cell(ColumnRole::time_base) == "relative") {
        time_base_ = TimeBase::relative;
      }
    }
    return (has_doubtful_date_ && !day_first_) || units_.doubts_utilization() ||
           (layout_.is_long() && !units_.has_seen_utilization());
  }

  bool parse_line(std::string_view line, std::vector<Point>& out) override {
    if (line == layout_.header) {
      started_ = true;
      return true;
    }
    if (!started_) {  // a title above the header
      return true;
    }
    layout_.split(line, cells_);
    if (fits() && read_time()) {
      const double time = place_time();
      for (const TableLayout::Series& series : layout_.series) {
        add_points({layout_, series, cells_}, time, out);
      }
      return true;
    }
    // Tables that were joined need not have the same columns.
    if (auto other = read_table_header(line)) {
      if (other->separator != layout_.separator) {
        numbers_ = CellNumbers(other->separator);
      }
      layout_ = std::move(*other);
      entities_.forget_cells();
      return true;
    }
    if (line.starts_with('|') && line.find_first_not_of("|-: ") == line.npos) {  // Markdown's rule under the header
      return true;
    }
    note_refusal();
    return false;
  }

  [[nodiscard]] std::string_view format() const override { return "table"; }
  [[nodiscard]] Status check_size() const override { return entities_.check_size(); }
  [[nodiscard]] TimeBase time_base() const override { return time_base_; }

  [[nodiscard]] std::vector<std::string> notes() const override {
    std::vector<std::string> notes{time_note_, std::string(width_note_), numbers_.note(), entities_.note()};
    std::erase(notes, "");
    std::ranges::copy(units_.notes(), std::back_inserter(notes));
    for (const auto& [signal, example] : refused_) {
      notes.push_back(fmt::format("cells of {} such as '{}' are left out: the column must hold plain numbers ({})",
                                  info(signal).name, example, info(signal).unit));
    }
    return notes;
  }

 private:
  [[nodiscard]] std::string_view cell(ColumnRole role) const {
    const auto place = layout_.column(role);
    if (place) {
      return cells_[*place];
    }
    return std::string_view();
  }

  // Whether the present row has the header's columns. Spreadsheets pad every row to the widest one with empty cells.
  [[nodiscard]] bool fits() const {
    return cells_.size() >= layout_.width &&
           std::ranges::all_of(std::span(cells_).subspan(layout_.width), &std::string_view::empty);
  }

  // Calls `use(target, text)` for each cell of the present row that holds a reading of the series and is not empty.
  template <class Use>
  void for_each_cell(const TableLayout::Series& series, Use use) {
    for (const auto& [at, target] : series.fields) {
      if (!cells_[at].empty()) {
        use(target, cells_[at]);
      }
    }
    if (layout_.is_long() && series.labels.empty() && !cell(ColumnRole::value).empty()) {
      if (const auto& target = named_target(cell(ColumnRole::metric))) {
        use(*target, cell(ColumnRole::value));
      }
    }
  }

  // Splits the line, and does the same for all its series. Returns whether the line is a row.
  template <class Use>
  bool for_each_cell_of(std::string_view line, Use use) {
    layout_.split(line, cells_);
    // A spreadsheet's row of totals has no time.
    if (!fits() || cell(ColumnRole::time).find_first_of("0123456789") == std::string_view::npos) {
      return false;
    }
    for (const TableLayout::Series& series : layout_.series) {
      for_each_cell(series, use);
    }
    return true;
  }

  // Returns whether the row's date can be read in one way only.
  bool learn_date_order() {
    const DateOrder order = order_of_date(cell(ColumnRole::time));
    if (!day_first_ && (order == DateOrder::day_first || order == DateOrder::month_first)) {
      day_first_ = order == DateOrder::day_first;
    }
    return order != DateOrder::either || day_first_.has_value();
  }

  bool read_time() {
    if (cell(ColumnRole::time) != time_text_) {
      time_text_ = cell(ColumnRole::time);
      if (learn_date_order()) {
        time_ = time_in(time_text_, day_first_.value_or(false));
      } else {
        time_ = TimeCell();
      }
    }
    return time_.is_read();
  }

  // Rows that agree in all but their time and their readings are one series.
  double place_time() {
    if (!time_.stamp) {
      return time_.unix_seconds;
    }
    size_t series = std::hash<std::string_view>()(cell(ColumnRole::metric));
    for (const auto* columns : {&layout_.naming_columns, &layout_.describing_columns}) {
      for (const size_t at : *columns) {
        series = (series * 31) + std::hash<std::string_view>()(cells_[at]);
      }
    }
    return log_clock_.place(*time_.stamp, series);
  }

  // Keeps a note on why the present row was not understood.
  void note_refusal() {
    if (fits() && time_note_.empty() && !time_text_.empty()) {
      if (learn_date_order()) {
        time_note_ = fmt::format("the time '{:.40}' is neither Unix seconds nor like 2025-07-14T08:00:00Z", time_text_);
      } else {
        time_note_ = fmt::format(
            "the time '{:.40}' may have the day or the month first, so such rows are left out; write it like "
            "2025-07-14T08:00:00Z",
            time_text_);
      }
    } else if (!fits() && layout_.separator == ' ') {
      width_note_ =
          "its columns are separated by spaces, so rows in which a cell is empty or holds a space are left out; save "
          "it as CSV";
    } else if (!fits() && cells_.size() > layout_.width) {
      width_note_ = "rows with more cells than the header are left out; a cell that holds a comma needs quotes";
    }
  }

  void add_points(const TableRow& row, double time, std::vector<Point>& out) {
    // For each entity of the row, the position of its point in `out` plus 1, or 0 while it has none.
    std::array<size_t, static_cast<size_t>(Part::count)> places{};
    bool has_cells = false;
    for_each_cell(row.series, [&](const TableTarget& target, std::string_view text) {
      if (!std::exchange(has_cells, true)) {
        entities_.start_row(row, time);
      }
      if (const double value = read_value(target, text); is_known(value)) {
        const Part part = entities_.part_for(target);
        size_t& place = places[static_cast<size_t>(part)];
        if (place == 0) {
          out.emplace_back().time = time;
          out.back().entity = entities_.get(part);
          place = out.size();
        }
        out[place - 1].values[target.signal] = value;
      }
    });
    if (!has_cells && !layout_.is_long() && layout_.series.size() == 1) {
      add_description(row, time, out);
    }
  }

  // A row without readings may say that a GPU is down, what a disk is, or that a job starts or ends.
  void add_description(const TableRow& row, double time, std::vector<Point>& out) {
    entities_.start_row(row, time);
    if (!row[ColumnRole::gpu].empty() || !row[ColumnRole::uuid].empty()) {
      if (const EntityPointer& gpu = entities_.get(Part::gpu); gpu->traits.contains(traits::kTrouble)) {
        // The analyser ignores a GPU's point that has no value, so it gets one, as it does from an agent.
        out.emplace_back(Point{time, gpu}).values[Signal::last_xid] = 0;
      }
    } else if (!row[ColumnRole::disk].empty()) {
      out.push_back({time, entities_.get(Part::disk)});
    } else if (layout_.column(ColumnRole::disk) && !row[ColumnRole::workload].empty()) {
      out.push_back({time, entities_.get(Part::job)});
    }
  }

  // Returns the cell's value in the signal's unit, or kUnknown.
  double read_value(const TableTarget& target, std::string_view text) {
    const double number = numbers_.read(text);
    if (is_dcgm_blank(number)) {
      return kUnknown;
    }
    double value = kUnknown;
    if (is_known(number) && target.unit.empty()) {
      value = units_.convert(target.signal, number * target.factor);
    } else {
      value = read_with_unit(target, text);
    }
    if (std::isfinite(value) && !(target.is_share && value > ColumnUnits::kHighestShare)) {
      return value;
    }
    note_refused_cell(target, text);
    return kUnknown;
  }

  // The unit follows the number, or else stands in the heading.
  double read_with_unit(const TableTarget& target, std::string_view text) {
    const std::string_view digits = without_unit(text);
    std::string_view unit = trim(text.substr(digits.size()));
    if (unit.empty()) {
      unit = target.unit;
    }
    return numbers_.read(digits) * factor_of_unit(target.signal, unit);
  }

  void note_refused_cell(const TableTarget& target, std::string_view text) {
    if (text.find_first_of("0123456789") != std::string_view::npos && !refused_.contains(target.signal)) {
      refused_[target.signal] = trim(fmt::format("{:.20} {}", text, target.unit));
    }
  }

  // Caches find_table_target() for the metric names of a long table.
  const std::optional<TableTarget>& named_target(std::string_view name) {
    constexpr size_t kMostNames = 4096;
    if (targets_.size() > kMostNames) {
      targets_.clear();
    }
    const auto [entry, is_new] = targets_.try_emplace(key_.assign(name));
    if (is_new) {
      entry->second = find_table_target(name);
    }
    return entry->second;
  }

  TableLayout layout_;
  CellNumbers numbers_;
  ColumnUnits units_;
  TableEntities entities_;
  LogClock log_clock_;
  TimeBase time_base_ = TimeBase::absolute;
  std::optional<bool> day_first_;
  bool has_doubtful_date_ = false;
  bool started_ = false;
  Cells cells_;
  std::string time_text_;  // of the latest row; the rows of one sample share it, so it is parsed once
  TimeCell time_;
  std::string time_note_;
  std::string_view width_note_;
  std::map<Signal, std::string> refused_;  // an example of each
  std::string key_;
  std::unordered_map<std::string, std::optional<TableTarget>> targets_;
};

}  // namespace

std::unique_ptr<LogParser> make_table_parser(Head head) {
  for (size_t at = 0; at < head.size(); ++at) {
    if (auto layout = read_table_header(head[at])) {
      return std::make_unique<TableParser>(std::move(*layout), head.subspan(at + 1));
    }
  }
  return nullptr;
}

}  // namespace gpusleuth::series
