#include "formats/series/tools/smi_layout.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/strings/pattern.hpp"
#include "base/text.hpp"
#include "formats/series/log_rows.hpp"

namespace gpusleuth::series {
namespace {

using SmiRole = SmiColumn::Role;

char separator_of(std::string_view line) {
  const size_t at = line.find_first_of("\t;");
  if (at == std::string_view::npos) {
    return ',';
  }
  return line[at];
}

Cells cells_of(std::string_view line, char separator) {
  Cells cells;
  split_cells(line, separator, cells);
  return cells;
}

// Whether nvidia-smi's units or its form of time show in it.
bool looks_like_row(std::string_view line) {
  static const Pattern form(
      R"re((?:^|[,;\t])[ "]*\d+(?:[.,]\d+)?(?: %| MiB| W| MHz)"?(?:[,;\t]|\s*$)|^\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d{3}, )re");
  return form.find(line) && cells_of(line, separator_of(line)).size() > 1;
}

// Takes the columns from the header or, failing that, from the command above the log.
bool find_header(Head head, SmiLayout& layout) {
  for (const std::string& line : head) {
    // A command lists the same names as the header below it.
    if (contains(line, "--query")) {
      continue;
    }
    char separator = separator_of(line);
    // Other tools print a label, blanks and a value, so with blanks one known heading is not enough.
    ptrdiff_t fewest_known = 1;
    if (line.find_first_of(",;\t") == line.npos && contains(trim(line), "  ")) {
      separator = ' ';
      fewest_known = 2;
    }
    SmiColumns columns = columns_by_heading(cells_of(line, separator));
    const auto known = std::ranges::count_if(columns, [](const SmiColumn& one) { return one.role != SmiRole::other; });
    if (known >= fewest_known) {
      layout = {separator, std::move(columns)};
      return true;
    }
  }
  static const Pattern command(R"(--query-gpu[= ]["']?([\w.,]+))");
  for (const std::string& line : head) {
    if (layout.columns.empty()) {
      layout.columns = columns_by_heading(cells_of(command.find(line)[1], ','));
    }
  }
  return !layout.columns.empty();
}

bool guess_header(Head head, SmiLayout& layout) {
  std::vector<Cells> rows;
  for (const std::string& line : head) {
    if (looks_like_row(line)) {
      if (rows.empty()) {
        layout.separator = separator_of(line);
      }
      Cells row = cells_of(line, layout.separator);
      if (!rows.empty() && row.size() > rows.front().size()) {  // the log starts within a line
        rows.clear();
      }
      if (rows.empty() || row.size() == rows.front().size()) {
        rows.push_back(std::move(row));
      }
    }
  }
  if (rows.empty() || rows.size() * 2 < head.size()) {
    return false;
  }
  layout.columns = columns_by_unit(rows);
  const std::string readings = describe_readings(layout.columns);
  if (readings.empty()) {
    layout.notes.emplace_back(
        "The log has neither header nor units, so its columns are unknown. Add the names given to --query-gpu as its "
        "first line.");
  } else {
    layout.notes.push_back("The log has no header, so its columns are guessed from their units: " + readings + ".");
  }
  return true;
}

// The usual size of the groups; 1 unless most agree.
size_t usual_size(const std::vector<size_t>& groups) {
  std::map<size_t, size_t> counts;
  for (const size_t size : groups) {
    ++counts[size];
  }
  const auto most =
      std::ranges::max_element(counts, {}, [](const auto& count) { return std::pair(count.second, count.first); });
  constexpr size_t kMostGpus = 16;
  // The first and the last may be cut.
  if (most != counts.end() && most->first <= kMostGpus && (most->second + 2) * 5 >= groups.size() * 4) {
    return most->first;
  }
  return 1;
}

// Returns the number of rows in each sample. The rows of one sample are milliseconds apart, and samples much more.
std::vector<size_t> group_by_time(const std::vector<double>& times, SmiLayout& layout) {
  std::vector<double> gaps;
  for (size_t i = 1; i < times.size(); ++i) {
    gaps.push_back(std::abs(times[i] - times[i - 1]));
  }
  std::ranges::sort(gaps);
  constexpr double kLongestSingleSample = 0.09;
  if (times.size() <= 16 && std::abs(times.back() - times.front()) < kLongestSingleSample) {
    layout.longest_gap = kLongestSingleSample;
  } else {
    // With up to 16 GPUs, the 96th percentile is a gap between samples.
    layout.longest_gap = gaps[gaps.size() * 24 / 25] / 2;
  }
  std::vector<size_t> groups{1};
  for (size_t i = 1; i < times.size(); ++i) {
    if (std::abs(times[i] - times[i - 1]) > layout.longest_gap) {
      groups.push_back(0);
    }
    ++groups.back();
  }
  return groups;
}

// How a spreadsheet has rewritten the numbers and the dates.
void study_locale(Head head, SmiLayout& layout) {
  layout.numbers = CellNumbers(layout.separator);
  std::map<DateOrder, std::string_view> dates;
  for (const std::string& line : head) {
    const Cells cells = cells_of(line, layout.separator);
    for (size_t i = 0; cells.size() == layout.columns.size() && i < cells.size(); ++i) {
      if (layout.columns[i].role == SmiRole::reading) {
        layout.numbers.study(without_unit(cells[i]));
      } else if (layout.columns[i].role == SmiRole::time) {
        dates.try_emplace(order_of_date(cells[i]), cells[i]);
      }
    }
  }
  const bool is_shown = dates.contains(DateOrder::day_first) || dates.contains(DateOrder::month_first);
  if (is_shown) {
    layout.day_first = dates.contains(DateOrder::day_first);
  } else {
    layout.day_first = layout.separator == ';';
  }
  if (!is_shown && dates.contains(DateOrder::either)) {
    const std::string_view leading = layout.day_first ? "day" : "month";
    layout.notes.push_back(
        fmt::format("'{:.40}' is read with the {} first. If that is wrong, write dates as 2025-07-14.",
                    dates[DateOrder::either], leading));
  }
}

// For a log that does not name its GPUs. `sample_sizes` has the number of rows in each sample.
void guess_gpu_count(const std::vector<size_t>& sample_sizes, bool has_times, SmiLayout& layout) {
  if (has_times || sample_sizes.size() >= 2) {
    layout.gpus = std::max<size_t>(usual_size(sample_sizes), 1);
  }
  if (layout.gpus > 1) {
    layout.first_gpu = layout.gpus - std::min(sample_sizes.front(), layout.gpus);
    layout.notes.push_back(
        fmt::format("The log names no GPU, so the rows of each sample are taken as {} GPUs in order.", layout.gpus));
  } else if (!has_times) {
    layout.notes.emplace_back("The log names no GPU and no time, so all rows are taken as one GPU.");
  }
}

// Finds the log's time base and, if it has to, how many GPUs the log has.
void study_rows(Head head, SmiLayout& layout) {
  const auto time_column =
      static_cast<size_t>(std::ranges::find(layout.columns, SmiRole::time, &SmiColumn::role) - layout.columns.begin());
  SmiClock clock(layout.day_first);
  std::vector<double> times;
  std::vector<size_t> under_header;  // a shell's loop prints the header with every sample
  for (const std::string& line : head) {
    const Cells cells = cells_of(line, layout.separator);
    if (cells.size() != layout.columns.size()) {
      continue;
    }
    if (!columns_by_heading(cells).empty()) {
      under_header.push_back(0);
      continue;
    }
    std::optional<double> time;
    if (time_column < cells.size()) {
      time = clock.read(cells[time_column]);
    }
    if (time) {
      times.push_back(*time);
    } else if (!under_header.empty()) {
      ++under_header.back();
    }
  }
  if (!times.empty()) {
    layout.time_base = clock.dated() ? TimeBase::absolute : TimeBase::relative;
  } else if (time_column < layout.columns.size()) {
    layout.notes.emplace_back("The log's times cannot be read to the second, so its samples are numbered instead.");
  }
  const bool names_gpus = std::ranges::any_of(layout.columns, [](const SmiColumn& column) {
    return column.role == SmiRole::index || column.role == SmiRole::uuid || column.role == SmiRole::pci;
  });
  if (names_gpus) {
    return;
  }
  if (times.empty()) {
    guess_gpu_count(under_header, false, layout);
  } else {
    guess_gpu_count(group_by_time(times, layout), true, layout);
  }
}

}  // namespace

std::optional<double> SmiClock::read(std::string_view cell, std::optional<size_t> series) {
  std::string_view rest = cell;
  auto stamp = parse_serial_date(cell);
  if (stamp) {
    rest = "";
  } else {
    stamp = consume_stamp(rest, day_first_);
  }
  if (stamp) {
    dated_ = stamp->day.has_value();
    if (stamp->has_seconds && trim(rest).empty()) {
      return log_clock_.place(*stamp, series);
    }
    return std::nullopt;
  }
  // Excel saves only minutes and seconds, as in "17:35.5".
  const auto minute = parse_number<unsigned>(cut(cell, ":").first);
  const auto second = parse_quantity(cut(cell, ":").second);
  if (dated_ || !minute || !second || !second->unit.empty() || decimals_of(cell) != 1) {
    return std::nullopt;
  }
  const double in_hour = (*minute * 60.0) + second->number;
  // Take the hour that puts it nearest to the row above.
  last_ = in_hour + (3600 * std::max(0.0, std::round((last_ - in_hour) / 3600)));
  return last_;
}

std::optional<SmiLayout> find_smi_layout(Head head) {
  static const Pattern table_heading(R"((?i)(?:^|[,;\t])[ "]*DCGM_|\bmetric\b.*\bvalue\b|\bvalue\b.*\bmetric\b)");
  SmiLayout layout;
  if (std::ranges::any_of(head, [](const std::string& line) { return table_heading.find(line).found; }) ||
      (!find_header(head, layout) && !guess_header(head, layout))) {
    return std::nullopt;
  }
  study_locale(head, layout);
  study_rows(head, layout);
  return layout;
}

}  // namespace gpusleuth::series
