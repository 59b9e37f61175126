#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/readings/counter.hpp"

namespace gpusleuth {

// The fields to export, from a counters file or from the YAML configuration.
struct CounterList {
  std::vector<Counter> counters;
  std::vector<std::string> notices;  // for the log, on rows that were skipped or changed

  // Adds one row. `place` is its file and line, for errors and notices. It fails for an unknown field or type; a DCGM
  // field that we do not read only gets a notice.
  Status add(std::string_view place, std::string_view field, std::string_view type, std::string_view help);
};

// Reads dcgm-exporter's "FIELD, type, help" rows, also as a spreadsheet saves them. Errors name `file` and the line.
Result<CounterList> parse_counters_csv(std::string_view bytes, std::string_view file);

}  // namespace gpusleuth
