#pragma once

#include "base/error.hpp"
#include "model/jobs/flight_record.hpp"

namespace gpusleuth {

inline constexpr size_t kLargestFlightDump = size_t{128} << 20U;  // in bytes

// Whether a file that begins with these bytes is a dump of PyTorch's flight recorder, as a pickle or as JSON.
bool starts_like_flight_dump(std::string_view start);

// Reads one rank's dump, in either form, and runs nothing in it. `path` becomes the record's source. The number at the
// end of the file's name is the rank, unless the content shows another. It fails if the dump is incomplete, is larger
// than kLargestFlightDump, is past a limit of DataTree, or is a pickle that would import or call anything.
Result<FlightRecord> parse_flight_dump(std::string_view path, std::string_view bytes);

}  // namespace gpusleuth
