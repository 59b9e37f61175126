#include "formats/text/csv_row.hpp"

#include "base/text.hpp"

namespace gpusleuth {
namespace {

bool split_quoted(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  bool is_in_quotes = false;
  for (size_t at = 0; at <= line.size();) {
    while (at < line.size() && line[at] != separator && (line[at] == ' ' || line[at] == '\t')) {
      ++at;
    }
    // A quote in the middle of a cell is an ordinary character.
    const bool is_quoted = at < line.size() && line[at] == '"';
    size_t end = at;
    for (; end < line.size() && (is_in_quotes || line[end] != separator); ++end) {
      if (is_quoted && line[end] == '"') {
        is_in_quotes = !is_in_quotes;
      }
    }
    std::string_view cell = line.substr(at, end - at);
    // If text follows the closing quote, the quotes are a part of the cell.
    if (is_quoted && (is_in_quotes || trim(cell).ends_with('"'))) {
      cell = cell.substr(1, cell.rfind('"') - 1);
    }
    cells.push_back(trim(cell));
    at = end + 1;
  }
  return !is_in_quotes;
}

void split_unquoted(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  size_t start = 0;
  for (size_t at = 0; at <= line.size(); ++at) {
    if (at == line.size() || line[at] == separator) {
      std::string_view cell(line.data() + start, at - start);
      // Most cells have nothing to trim, and this test is quicker than the call.
      if (!cell.empty() && (cell.front() <= ' ' || cell.back() <= ' ')) {
        cell = trim(cell);
      }
      cells.emplace_back(cell.data(), cell.size());
      start = at + 1;
    }
  }
}

void split_at_gaps(std::string_view line, std::vector<std::string_view>& cells) {
  for (line = trim(line); !line.empty();) {
    const auto [cell, rest] = cut(line, "  ");
    cells.push_back(cell);
    line = trim(rest);
  }
}

}  // namespace

bool split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  if (separator == ' ') {
    split_at_gaps(line, cells);
    return true;
  }
  if (!contains(line, "\"")) {
    split_unquoted(line, separator, cells);
    return true;
  }
  const bool is_closed = split_quoted(line, separator, cells);
  if (cells.size() == 1) {  // a spreadsheet took the whole line for one cell
    line = cells.front();
    cells.clear();
    split_unquoted(line, separator, cells);
  }
  return is_closed;
}

std::string text_of_cell(std::string_view cell) {
  if (cell.size() > 1 && cell[0] == '\'' && contains("=+-@", cell.substr(1, 1))) {
    cell.remove_prefix(1);
  }
  std::string text(cell);
  for (size_t at = text.find("\"\""); at != std::string::npos; at = text.find("\"\"", at + 1)) {
    text.erase(at, 1);
  }
  return text;
}

}  // namespace gpusleuth
