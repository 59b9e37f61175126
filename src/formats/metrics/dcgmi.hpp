#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/readings/field.hpp"

namespace gpusleuth {

// DCGM's marks for "no value" are the numbers at the top of 32 bits, and those from 2^47 up.
constexpr bool is_dcgm_blank(double value) { return (value >= 0x7FFFFFF0 && value <= 0x7FFFFFFF) || value >= 0x1p47; }

struct DmonRow {
  bool is_instance = false;
  unsigned entity = 0;
  Readings readings;
};

// Reads the lines of `dcgmi dmon`, whose columns are known from the last header seen.
class DmonParser {
 public:
  std::optional<DmonRow> feed(std::string_view line);

 private:
  std::vector<std::optional<Field>> columns_;
};

struct DcgmInstance {
  unsigned gpu = 0;  // NVML's index
  unsigned instance_id = 0;
  unsigned entity = 0;
};

// A GPU instance's line of `dcgmi discovery -c`.
std::optional<DcgmInstance> parse_dcgm_instance(std::string_view line);

}  // namespace gpusleuth
