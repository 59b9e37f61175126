#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/readings/field.hpp"

namespace gpusleuth {

// Whether the number is one by which DCGM says "no value": those at the top of 32 bits, and all from 2^47 up.
constexpr bool is_dcgm_blank(double value) { return (value >= 0x7FFFFFF0 && value <= 0x7FFFFFFF) || value >= 0x1p47; }

// One row of `dcgmi dmon`.
struct DmonRow {
  bool is_instance = false;  // a MIG instance, not a whole GPU
  unsigned entity = 0;       // DCGM's own id of it
  Readings readings;
};

// Reads the lines of `dcgmi dmon`, and remembers the columns of the latest header.
class DmonParser {
 public:
  // Absent for a header, and for any line that is not a whole row of a GPU or an instance.
  std::optional<DmonRow> feed(std::string_view line);

 private:
  std::vector<std::optional<Field>> columns_;
};

// Links DCGM's id of a MIG instance to NVML's.
struct DcgmInstance {
  unsigned gpu = 0;  // NVML's index
  unsigned instance_id = 0;
  unsigned entity = 0;
};

// Reads one line of `dcgmi discovery -c`. Absent unless the line describes a GPU instance.
std::optional<DcgmInstance> parse_dcgm_instance(std::string_view line);

}  // namespace gpusleuth
