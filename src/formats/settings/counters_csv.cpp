#include "formats/settings/counters_csv.hpp"

#include <algorithm>
#include <functional>

#include "base/text.hpp"
#include "formats/settings/settings_text.hpp"
#include "formats/text/csv_row.hpp"

namespace gpusleuth {
namespace {

// A field's name holds none of these, so the first one in a row is its separator.
char counters_separator(std::string_view line) {
  const size_t at = line.find_first_of(",;\t");
  if (at == std::string_view::npos) {
    return ',';
  }
  const std::string_view after_tabs = trim(line.substr(at));
  if (after_tabs.starts_with(',') || after_tabs.starts_with(';')) {
    return after_tabs.front();
  }
  return line[at];
}

Result<std::vector<std::string>> split_row(std::string_view line) {
  std::vector<std::string_view> written;
  if (!split_cells(line, counters_separator(line), written)) {
    return fail("a quotation mark is not closed on its line");
  }
  std::vector<std::string> cells;
  std::ranges::transform(written, std::back_inserter(cells), text_of_cell);
  // Spreadsheets pad every row to the widest one.
  while (cells.size() > 3 && cells.back().empty()) {
    cells.pop_back();
  }
  return cells;
}

// Excel's "sep=;" line, which names the separator, counts as a comment too.
bool is_comment(std::string_view line) {
  return line.starts_with('#') || line.starts_with("\"#") || line.starts_with("sep=");
}

// A field's name has an underscore, and a spreadsheet pads a title with empty cells.
bool is_title(const std::vector<std::string>& cells) {
  return !contains(cells[0], "_") && std::all_of(cells.begin() + 1, cells.end(), std::mem_fn(&std::string::empty));
}

bool is_heading(const std::vector<std::string>& cells) {
  return cells.size() == 3 && !lower_case(cells[0]).starts_with("dcgm_") && contains(lower_case(cells[1]), "type");
}

}  // namespace

Status CounterList::add(std::string_view place, std::string_view field, std::string_view type, std::string_view help) {
  auto found = find_counter(field);
  if (!found) {
    return fail_at(place, found.error());
  }
  const std::string kind = lower_case(type);
  if (kind != "gauge" && kind != "counter" && kind != "label" && kind != "histogram" && kind != "summary") {
    return fail("{}: unknown type '{:.100}'; write gauge, counter or label", place, type);
  }
  std::optional<Counter>& counter = *found;
  const auto note = [&](std::string_view what) { notices.push_back(fmt::format("{}: {} {}", place, field, what)); };
  if (!counter) {
    note("is skipped: gpusleuth does not read this DCGM field");
    return {};
  }
  if (std::ranges::find(counters, field, &Counter::name) != counters.end()) {
    note("is listed again; the first row counts");
    return {};
  }
  if (kind == "label" && std::holds_alternative<Metric>(counter->source)) {
    return fail("{}: {} has labels of its own, so it cannot be a label", place, field);
  }
  if (kind == "label" || counter->type == MetricType::label) {
    counter->type = MetricType::label;
  } else if (kind == "counter") {
    counter->type = MetricType::counter;
  } else {
    counter->type = MetricType::gauge;
  }
  if (kind != name_of(counter->type)) {
    note(fmt::format("cannot be a {}, and is exported as a {}", kind, name_of(counter->type)));
  }
  if (!help.empty()) {
    counter->help = help;
  }
  counters.push_back(std::move(*counter));
  return {};
}

Result<CounterList> parse_counters_csv(std::string_view bytes, std::string_view file) {
  const std::string text = settings_text(bytes);
  CounterList list;
  size_t number = 0;
  for (const std::string_view line : split_lines(text)) {
    const std::string place = fmt::format("{}:{}", file, ++number);
    if (is_comment(trim(line)) || line.find_first_not_of(",;\" \t") == std::string_view::npos) {
      continue;
    }
    const auto cells = split_row(line);
    if (!cells) {
      return fail_at(place, cells.error());
    }
    if (list.counters.empty() && is_title(*cells)) {
      continue;
    }
    if (cells->size() != 3) {
      std::string_view advice = "a line of other text must start with #";
      if (cells->size() > 3) {
        advice = "put a help text that has commas in double quotes";
      }
      return fail("{}: expected 3 columns (field, type, help) but found {}; {}", place, cells->size(), advice);
    }
    if (list.counters.empty() && is_heading(*cells)) {
      continue;
    }
    if (const Status added = list.add(place, (*cells)[0], (*cells)[1], (*cells)[2]); !added) {
      return fail(added.error());
    }
  }
  if (list.counters.empty() && list.notices.empty()) {
    return fail("{}: lists no field", file);
  }
  return list;
}

}  // namespace gpusleuth
