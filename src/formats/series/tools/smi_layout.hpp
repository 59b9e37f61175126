#pragma once

// What the first lines of an `nvidia-smi --query-gpu` log say about the rest.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/series/log_parser.hpp"
#include "formats/series/log_time.hpp"
#include "formats/series/tools/smi_columns.hpp"

namespace gpusleuth::series {

struct SmiLayout {
  char separator = ',';
  SmiColumns columns;
  TimeBase time_base = TimeBase::counted;
  bool day_first = false;
  CellNumbers numbers{','};
  std::vector<std::string> notes;  // for the report, on what had to be guessed

  // For rows that do not name their GPU.
  size_t gpus = 1;         // in each sample
  size_t first_gpu = 0;    // of the first row, since the log may start within a sample
  double longest_gap = 0;  // in seconds, between the rows of one sample
};

// Absent unless the lines are such a log, with or without its header.
std::optional<SmiLayout> find_smi_layout(Head head);

// Reads the time column, as nvidia-smi wrote it or as a spreadsheet saved it again.
class SmiClock {
 public:
  explicit SmiClock(bool day_first) : day_first_(day_first) {}

  // Call it in the order of the rows. Absent unless the cell is a time with seconds. `series` is as for LocalClock.
  std::optional<double> read(std::string_view cell, std::optional<size_t> series = std::nullopt);

  // Whether the latest time had a date.
  [[nodiscard]] bool dated() const { return dated_; }

 private:
  bool day_first_;
  LogClock log_clock_;
  bool dated_ = false;
  double last_ = 0;
};

}  // namespace gpusleuth::series
