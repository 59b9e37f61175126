#include "formats/series/tables/cells.hpp"

#include <algorithm>
#include <cstdint>

#include "base/strings/pattern.hpp"
#include "base/text.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth::series {
namespace {

// Reads a plain number such as "97" or "650.125", and returns kUnknown for any other. Up to 15 digits and their power
// of ten are exact in a double, so one division gives what from_chars would, in half the time.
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

// Whether the cell's one mark could be either decimal or a separator of thousands, as in "1.234" and "60,000".
bool can_be_thousands(std::string_view cell) {
  const size_t mark = cell.find_first_not_of("0123456789");
  return mark >= 1 && mark <= 3 && cell[0] != '0' && cell.size() == mark + 4 &&
         (cell[mark] == '.' || cell[mark] == ',') && cell.find_first_not_of("0123456789", mark + 1) == cell.npos;
}

}  // namespace

std::string_view without_unit(std::string_view cell) {
  if (cell.empty() || cell[0] < '0' || cell[0] > '9') {
    return "";
  }
  return cell.substr(0, cell.find_last_of("0123456789") + 1);
}

void CellNumbers::study(std::string_view cell) {
  const size_t mark = cell.find_last_of(".,");
  const bool shows_decimal_mark = mark != cell.npos && !can_be_thousands(cell) &&
                                  std::ranges::count(cell, cell[mark]) == 1 && is_known(read_marked(cell));
  if (!shows_decimal_mark) {
    return;
  }
  if (cell[mark] == '.') {
    has_decimal_points_ = true;
  } else {
    has_decimal_commas_ = true;
  }
}

bool CellNumbers::is_decimal(char mark, std::string_view cell) {
  if (has_decimal_points_ || has_decimal_commas_) {
    if (mark == '.') {
      return has_decimal_points_;
    }
    return has_decimal_commas_;
  }
  // Where commas separate the cells, a comma inside a number separates thousands.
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
  if (has_plain_points || !contains(cell, ".")) {
    if (const double plain = short_decimal(cell); is_known(plain)) {
      return plain;
    }
  }
  return read_marked(cell);
}

// Reads the numbers that short_decimal() does not: hexadecimal, negative, with a decimal comma or with grouped digits.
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
  bool may_be_grouped = std::ranges::count_if(cell, is_mark) > 1 || contains_any(cell, " |'");
  if (can_be_thousands(cell)) {
    may_be_grouped = !is_decimal(cell[cell.size() - 4], cell);
  }
  Match match;
  if (may_be_grouped) {
    match = grouped.find(cell);
  }
  if (match) {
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
      "the point or comma in numbers such as '{}' is read as a decimal mark; if it separates "
      "thousands, save the file without thousands separators",
      doubtful_);
}

}  // namespace gpusleuth::series
