#pragma once

#include "base/error.hpp"
#include "model/jobs/flight_record.hpp"

namespace gpusleuth {

inline constexpr size_t kLargestFlightDump = size_t{128} << 20U;

// Whether a file that starts so is a dump of PyTorch's flight recorder, as a pickle or as JSON.
bool starts_like_flight_dump(std::string_view start);

// Reads one rank's dump, in either form, and runs nothing in it. `path` becomes the record's source, and the number at
// the end of its name is the rank, unless the content tells another. It fails for what is no whole dump, is larger
// than kLargestFlightDump, or is a pickle that would import or call anything.
Result<FlightRecord> parse_flight_dump(std::string_view path, std::string_view bytes);

}  // namespace gpusleuth
