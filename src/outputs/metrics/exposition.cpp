#include "outputs/metrics/exposition.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/strings/unicode.hpp"

namespace gpusleuth::exposition {
namespace {

// One byte that is not UTF-8 would make Prometheus drop the whole scrape, and serve --once prints it on a terminal.
void append_escaped(std::string& out, std::string_view text, bool quoted) {
  const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, plain)) {
    out += text;
    return;
  }
  std::string escaped;
  for (const char c : text) {
    if (c == '\n') {
      escaped += "\\n";
    } else if (c == '\\' || (c == '"' && quoted)) {
      escaped += {'\\', c};
    } else if (static_cast<unsigned char>(c) < ' ') {
      escaped += ' ';
    } else {
      escaped += c;
    }
  }
  out += printable(escaped);
}

}  // namespace

void append_header(std::string& out, std::string_view name, MetricType type, std::string_view help) {
  out.append("# HELP ").append(name).append(" ");
  append_escaped(out, help, false);
  out.append("\n# TYPE ").append(name).append(" ").append(name_of(type)).append("\n");
}

std::string number_label(std::optional<unsigned> number) {
  if (!number) {
    return "";
  }
  return std::to_string(*number);
}

void append_label(std::string& labels, std::string_view name, std::string_view value) {
  if (!value.empty()) {
    labels.append(name).append("=\"");
    append_escaped(labels, value, true);
    labels += "\",";
  }
}

void append_number(std::string& out, double value) {
  std::array<char, 32> text{};
  const bool whole = std::abs(value) < 1e18 && value == std::trunc(value);
  if (whole) {
    out.append(text.begin(), std::to_chars(text.begin(), text.end(), static_cast<int64_t>(value)).ptr);
  } else {
    out.append(text.begin(), std::to_chars(text.begin(), text.end(), value).ptr);
  }
}

void append_series(std::string& out, std::string_view name, std::string_view labels, std::string_view more_labels) {
  out += name;
  if (!labels.empty() || !more_labels.empty()) {
    out.append("{").append(labels).append(more_labels).back() = '}';
  }
  out += ' ';
}

}  // namespace gpusleuth::exposition
