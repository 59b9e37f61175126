#pragma once

// Reads the SQLite file that `nsys export --type sqlite` makes of a report of Nsight Systems.

#include <functional>

#include "formats/traces/profile_builder.hpp"

namespace gpusleuth {

bool starts_like_nsight_export(std::string_view start);

// Whether it is a .nsys-rep or .qdrep file. Their format is not public, so the user must export them first.
bool starts_like_nsight_report(std::string_view start);

// `source` is what reports call the file at `path`. A table that cannot be read to its end gets a note, and so does a
// limit of ProfileBuilder, at which the reading stops. It fails if the file cannot be opened, or has no events of CUDA.
// `on_progress` gets the share of the rows that has been read.
Result<ParsedProfile> read_nsight_export(const std::string& path, std::string source,
                                         const std::function<void(double)>& on_progress = {});

}  // namespace gpusleuth
