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
  std::vector<std::string> notes;

  // For rows that do not name their GPU.
  size_t gpus = 1;
  size_t first_gpu = 0;
  double longest_gap = 0;  // between the rows of one sample
};

std::optional<SmiLayout> find_smi_layout(Head head);

// Reads a column of times.
class SmiClock {
 public:
  explicit SmiClock(bool day_first) : day_first_(day_first) {}

  std::optional<double> read(std::string_view cell, std::optional<size_t> series = std::nullopt);
  [[nodiscard]] bool dated() const { return dated_; }

 private:
  bool day_first_;
  Timeline timeline_;
  bool dated_ = false;
  double last_ = 0;
};

}  // namespace gpusleuth::series
