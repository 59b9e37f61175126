#include "formats/prometheus_text.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

// Takes all up to the closing brace off the text.
bool take_labels(std::string_view& text, SeriesLabels& labels) {
  constexpr size_t kMostLabels = 256;
  while (labels.pairs.size() < kMostLabels) {
    text.remove_prefix(std::min(text.find_first_not_of(", "), text.size()));
    const size_t sign = text.find("=\"");
    if (text.starts_with('}') || sign == std::string_view::npos) {
      const bool is_closed = text.starts_with('}');
      text.remove_prefix(is_closed ? 1 : 0);
      return is_closed;
    }
    std::string& value = labels.pairs.emplace_back(text.substr(0, sign), "").second;
    text.remove_prefix(sign + 2);
    for (bool ended = false; !ended;) {
      const size_t special = std::min(text.find('"'), text.substr(0, text.find('"')).find('\\'));
      if (special == std::string_view::npos || special + 1 == text.size()) {
        return false;
      }
      value += text.substr(0, special);
      ended = text[special] == '"';
      value.append(ended ? 0 : 1, text[special + 1] == 'n' ? '\n' : text[special + 1]);
      text.remove_prefix(special + (ended ? 1 : 2));
    }
  }
  return false;
}

}  // namespace

std::string SeriesLabels::first_of(std::string_view names) const {
  for (std::string_view name = take_word(names); !name.empty(); name = take_word(names)) {
    const auto found = std::ranges::find(pairs, name, &std::pair<std::string, std::string>::first);
    if (found != pairs.end() && !found->second.empty()) {
      return found->second;
    }
  }
  return "";
}

void read_scrape(std::string_view text, const std::function<bool(std::string_view)>& wanted,
                 const std::function<void(const ScrapedSample&)>& sink) {
  constexpr size_t kLongestLine = 65536;
  ScrapedSample sample;
  for (const std::string_view line : split_lines(text)) {
    const size_t end = line.find_first_of("{ ");
    sample.name = line.substr(0, end);
    if (line.starts_with('#') || end == std::string_view::npos || line.size() > kLongestLine || !wanted(sample.name)) {
      continue;
    }
    std::string_view rest = line.substr(end + 1);
    sample.labels.pairs.clear();
    if (line[end] == '{' && !take_labels(rest, sample.labels)) {
      continue;
    }
    if (const auto value = parse_number<double>(take_word(rest))) {
      sample.value = *value;
      sample.line = line;
      sink(sample);
    }
  }
}

}  // namespace gpusleuth
