#pragma once

// What the columns of `nvidia-smi --query-gpu` hold, by their headings or by their cells.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/series/tables/cells.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth::series {

struct SmiColumn {
  enum class Role : uint8_t { other, time, host, index, uuid, pci, model, user, workload, reading, event_mask, event };

  Role role = Role::other;
  Signal signal{};          // of a reading
  unsigned bit = 0;         // of an event, in the mask of clock events
  bool is_renamed = false;  // its heading is not nvidia-smi's own, so its unit may not be either
};

using SmiColumns = std::vector<SmiColumn>;

// Returns one column for each heading. Empty unless they are nvidia-smi's, or what people write in their place.
SmiColumns columns_by_heading(const Cells& headings);

// The number that a word such as "Yes", "P0" or "Completed" stands for. kUnknown for any other.
double number_of_word(Signal signal, std::string_view cell);

// Guesses the columns of a log without a header, from the units and sizes of its cells. There must be at least one row,
// and all rows must be equally wide.
SmiColumns columns_by_unit(const std::vector<Cells>& rows);

// Lists the columns that hold readings, for a note: "2 utilization.gpu, 3 memory.used".
std::string describe_readings(const SmiColumns& columns);

}  // namespace gpusleuth::series
