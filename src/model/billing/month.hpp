#pragma once

// Calendar months, which are in UTC everywhere, so that all nodes and commands agree on their ends.

#include "base/error.hpp"
#include "model/reports/analysis.hpp"

namespace gpusleuth {

// The month of readings from a log without dates.
inline constexpr Month kUndated = 0;

// The month that a reading is billed in. A reading stands for the time before it, so one that is taken at the very
// start of a month belongs to the month before. Times before 2002 are those of a log without dates.
Month month_of_reading(double unix_seconds);

// The bounds of a month in Unix seconds. Its readings are those after its start, up to and including its end.
double start_of(Month month);
double end_of(Month month);

// "2027-01", or "undated".
std::string month_name(Month month);
// Reads what month_name() writes. Fails for any other text, and for years before 2002.
Result<Month> parse_month(std::string_view name);

}  // namespace gpusleuth
