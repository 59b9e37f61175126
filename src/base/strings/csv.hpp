#pragma once

#include "base/strings/unicode.hpp"
#include "base/text.hpp"

namespace gpusleuth {

// A name must not become a spreadsheet's formula: not behind blanks, nor where a semicolon is taken for the separator.
inline std::string csv_cell(std::string_view text) {
  std::string out;
  bool may_start_cell = true;
  for (const char c : printable(text)) {
    if (may_start_cell && contains("=+-@", {&c, 1})) {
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

}  // namespace gpusleuth
