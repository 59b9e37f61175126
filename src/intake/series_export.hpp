#pragma once

#include <set>

#include "intake/series_inputs.hpp"

namespace gpusleuth {

// The columns that the readings need, beyond those that every export has.
struct ExportColumns {
  std::vector<Signal> signals;  // empty where there are no readings
  std::set<std::string> traits;
  std::string_view time_base;  // empty for real times
};

// Plays the inputs to their end, to see which signals and traits occur. Their notes are complete afterwards.
Result<ExportColumns> find_export_columns(SeriesInputs& inputs);

// Plays the inputs again and writes them as a CSV, which reads back to the same points. `path` must not exist yet, and
// "-" means standard output.
Status export_table(SeriesInputs& inputs, const ExportColumns& columns, const std::string& path);

}  // namespace gpusleuth
