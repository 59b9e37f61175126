#include "formats/metrics/prometheus_text.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

std::string_view name_in(std::string_view line) {
  return {line.begin(), std::ranges::find_if(line, [](char c) { return c == '{' || c == ' ' || c == '\t'; })};
}

// Removes a label's value and its closing quote from `text`, and unescapes it into `value`. False if the line ends
// first.
bool consume_label_value(std::string_view& text, std::string& value) {
  while (true) {
    const auto* found = std::ranges::find_if(text, [](char c) { return c == '"' || c == '\\'; });
    const auto special = static_cast<size_t>(found - text.begin());
    if (special + 1 >= text.size()) {
      return false;
    }
    value += text.substr(0, special);
    if (text[special] == '"') {
      text.remove_prefix(special + 1);
      return true;
    }
    const char escaped = text[special + 1];
    value += escaped == 'n' ? '\n' : escaped;
    text.remove_prefix(special + 2);
  }
}

// Removes the labels and their closing brace from `text`. False if they are malformed, or too many.
// It overwrites the strings of the line before, which saves allocating them again.
bool consume_labels(std::string_view& text, SeriesLabels& labels) {
  constexpr size_t kMostLabels = 256;
  for (size_t count = 0; count < kMostLabels; ++count) {
    text.remove_prefix(std::min(text.find_first_not_of(", "), text.size()));
    if (text.starts_with('}')) {
      text.remove_prefix(1);
      labels.pairs.resize(count);
      return true;
    }
    const size_t sign = text.find("=\"");
    if (sign == std::string_view::npos) {
      return false;
    }
    if (count == labels.pairs.size()) {
      labels.pairs.emplace_back();
    }
    auto& [name, value] = labels.pairs[count];
    name = text.substr(0, sign);
    value.clear();
    text.remove_prefix(sign + 2);
    if (!consume_label_value(text, value)) {
      return false;
    }
  }
  return false;
}

}  // namespace

std::string SeriesLabels::first_of(std::string_view names) const {
  for (std::string_view name = consume_word(names); !name.empty(); name = consume_word(names)) {
    const auto found = std::ranges::find(pairs, name, &std::pair<std::string, std::string>::first);
    if (found != pairs.end() && !found->second.empty()) {
      return found->second;
    }
  }
  return "";
}

bool read_sample(std::string_view line, ScrapedSample& sample) {
  constexpr size_t kLongestLine = 65536;
  sample.name = name_in(line);
  sample.line = line;
  std::string_view rest = line.substr(sample.name.size());
  if (line.size() > kLongestLine) {
    return false;
  }
  if (rest.starts_with('{')) {
    rest.remove_prefix(1);
    if (!consume_labels(rest, sample.labels)) {
      return false;
    }
  } else {
    sample.labels.pairs.clear();
  }
  const auto value = parse_number<double>(consume_word(rest));
  sample.value = value.value_or(0);
  // A time may follow, and in OpenMetrics an exemplar. Other words make it a sentence.
  const std::string_view next = consume_word(rest);
  return value && (next.empty() || next == "#" || parse_number<double>(next));
}

void read_scrape(std::string_view text, const std::function<bool(std::string_view)>& wanted,
                 const std::function<void(const ScrapedSample&)>& sink) {
  ScrapedSample sample;
  for (const std::string_view line : split_lines(text)) {
    if (!line.starts_with('#') && wanted(name_in(line)) && read_sample(line, sample)) {
      sink(sample);
    }
  }
}

}  // namespace gpusleuth
