#include "formats/series/tables/cells.hpp"

#include <algorithm>
#include <cstdint>

#include "base/strings/pattern.hpp"
#include "base/text.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth::series {
namespace {

void split_quoted(std::string_view line, char separator, Cells& cells) {
  for (size_t at = 0; at <= line.size();) {
    at = std::min(line.find_first_not_of(' ', at), line.size());
    size_t end = at;
    const bool quoted = at < line.size() && line[at] == '"';
    for (bool inside = false; end < line.size() && (inside || line[end] != separator); ++end) {
      inside = quoted && (inside != (line[end] == '"'));
    }
    const std::string_view cell = line.substr(at, end - at);
    cells.push_back(trim(quoted ? cell.substr(1, cell.rfind('"') - 1) : cell));
    at = end + 1;
  }
}

void split_unquoted(std::string_view line, char separator, Cells& cells) {
  size_t start = 0;
  for (size_t at = 0; at <= line.size(); ++at) {
    if (at == line.size() || line[at] == separator) {
      const std::string_view cell(line.data() + start, at - start);
      cells.push_back(!cell.empty() && (cell.front() <= ' ' || cell.back() <= ' ') ? trim(cell) : cell);
      start = at + 1;
    }
  }
}

void split_at_gaps(std::string_view line, Cells& cells) {
  for (line = trim(line); !line.empty();) {
    const auto [cell, rest] = cut(line, "  ");
    cells.push_back(cell);
    line = trim(rest);
  }
}

// Up to 15 digits and their power of ten are exact, so one division gives what from_chars would, in half the time.
double short_decimal(std::string_view cell) {
  constexpr size_t kExactDigits = 15;
  int64_t digits = 0;
  int64_t scale = 0;
  if (cell.empty() || cell.size() > kExactDigits || cell.back() == '.') {
    return kUnknown;
  }
  for (const char c : cell) {
    if (c >= '0' && c <= '9') {
      digits = (10 * digits) + (c - '0');
      scale *= 10;
    } else if (c != '.' || std::exchange(scale, 1) != 0) {
      return kUnknown;
    }
  }
  return static_cast<double>(digits) / static_cast<double>(std::max<int64_t>(scale, 1));
}

// As "1.234" and "60,000" can.
bool can_be_thousands(std::string_view cell) {
  const size_t mark = cell.find_first_not_of("0123456789");
  return mark >= 1 && mark <= 3 && cell[0] != '0' && cell.size() == mark + 4 &&
         (cell[mark] == '.' || cell[mark] == ',') && cell.find_first_not_of("0123456789", mark + 1) == cell.npos;
}

}  // namespace

void split_cells(std::string_view line, char separator, Cells& cells) {
  cells.clear();
  if (separator == ' ') {
    split_at_gaps(line, cells);
    return;
  }
  if (!contains(line, "\"")) {
    split_unquoted(line, separator, cells);
    return;
  }
  split_quoted(line, separator, cells);
  if (cells.size() == 1) {  // a spreadsheet took the line for one cell
    line = cells.front();
    cells.clear();
    split_unquoted(line, separator, cells);
  }
}

std::string_view without_unit(std::string_view cell) {
  if (cell.empty() || cell[0] < '0' || cell[0] > '9') {
    return "";
  }
  return cell.substr(0, cell.find_last_of("0123456789") + 1);
}

void CellNumbers::study(std::string_view cell) {
  if (const size_t mark = cell.find_last_of(".,"); mark != cell.npos && !can_be_thousands(cell) &&
                                                   std::ranges::count(cell, cell[mark]) == 1 &&
                                                   is_known(read_marked(cell))) {
    (cell[mark] == '.' ? has_decimal_points_ : has_decimal_commas_) = true;
  }
}

bool CellNumbers::is_decimal(char mark, std::string_view cell) {
  if (has_decimal_points_ || has_decimal_commas_) {
    if (mark == '.') {
      return has_decimal_points_;
    }
    return has_decimal_commas_;
  }
  // Where commas part the cells, one inside a number groups its thousands.
  if (separator_ == ',' || (separator_ != ';' && mark == '.')) {
    return mark == '.';
  }
  if (doubtful_.empty()) {
    doubtful_ = cell;
  }
  return true;
}

double CellNumbers::read(std::string_view cell) {
  const bool has_plain_points = has_decimal_points_ || (!has_decimal_commas_ && separator_ != ';');
  const double plain = has_plain_points || !contains(cell, ".") ? short_decimal(cell) : kUnknown;
  if (is_known(plain)) {
    return plain;
  }
  return read_marked(cell);
}

double CellNumbers::read_marked(std::string_view cell) {
  static const Pattern grouped(
      R"(^-?[1-9]\d{0,2}(?:(?:[ ']\d{3})+([.,]\d+)?|(?:,\d{3})+(\.\d+)?|(?:\.\d{3})+(,\d+)?)$)");
  if (cell.starts_with("0x")) {
    const auto bits = parse_number<uint32_t>(cell, 16);
    if (bits) {
      return *bits;
    }
    return kUnknown;
  }
  std::string digits(cell);
  const auto is_mark = [](char c) { return c == '.' || c == ',' || c == ' ' || c == '\''; };
  const bool may_be_grouped = can_be_thousands(cell)
                                  ? !is_decimal(cell[cell.size() - 4], cell)
                                  : std::ranges::count_if(cell, is_mark) > 1 || contains_any(cell, " |'");
  if (const Match match = may_be_grouped ? grouped.find(cell) : Match()) {
    const size_t whole = cell.size() - match[1].size() - match[2].size() - match[3].size();
    digits.resize(whole);
    std::erase_if(digits, is_mark);
    digits += cell.substr(whole);
  }
  std::ranges::replace(digits, ',', '.');
  return parse_number<double>(digits).value_or(kUnknown);
}

std::string CellNumbers::note() const {
  if (doubtful_.empty()) {
    return "";
  }
  return fmt::format(
      "the mark in numbers such as '{}' is taken as decimal; if it groups "
      "thousands, save the file without grouping",
      doubtful_);
}

}  // namespace gpusleuth::series
