#include "base/strings/csv.hpp"

#include <algorithm>

#include "base/strings/unicode.hpp"

namespace gpusleuth {
namespace {

constexpr bool starts_formula(char c) { return c == '=' || c == '+' || c == '-' || c == '@'; }

bool is_plain_cell(std::string_view text) {
  if (!text.empty() && (text.front() == ' ' || starts_formula(text.front()))) {
    return false;
  }
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != ',' && c != ';' && c != '"'; });
}

}  // namespace

std::string csv_cell(std::string_view text) {
  std::string out;
  // A formula may also start behind blanks, or behind a semicolon in a locale where that is the separator.
  bool may_start_cell = true;
  for (const char c : printable(text)) {
    if (may_start_cell && starts_formula(c)) {
      out += '\'';
    }
    if (c == '"') {
      out += c;
    }
    out += c;
    may_start_cell = c == ';' || (may_start_cell && (c == ' ' || c == '"'));
  }
  if (out.find_first_of(",;\"") == std::string::npos) {
    return out;
  }
  return "\"" + out + "\"";
}

void append_csv_cell(std::string& out, std::string_view text) {
  if (is_plain_cell(text)) {
    out += text;
  } else {
    out += csv_cell(text);
  }
}

}  // namespace gpusleuth
