#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/readings/counter.hpp"

namespace gpusleuth {

struct CounterList {
  std::vector<Counter> counters;
  std::vector<std::string> notices;  // rows that were skipped or taken differently

  // `place` is the file and line, for errors and notices.
  Status add(std::string_view place, std::string_view field, std::string_view type, std::string_view help);
};

// Reads dcgm-exporter's "FIELD, type, help" rows, also as a spreadsheet saves them.
Result<CounterList> parse_counters_csv(std::string_view bytes, std::string_view file);

}  // namespace gpusleuth
