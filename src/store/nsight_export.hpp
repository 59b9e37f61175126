#pragma once

// What `nsys export --type sqlite` writes.

#include <functional>

#include "formats/traces/profile_builder.hpp"

namespace gpusleuth {

bool starts_like_nsight_export(std::string_view start);

// A .nsys-rep or .qdrep file, whose format is not public.
bool starts_like_nsight_report(std::string_view start);

// `source` is what reports call the file at `path`. A table that cannot be read to its end gets a note. It fails if
// the file cannot be opened, or has no events of CUDA. `on_progress` gets the share of the rows that is read.
Result<ParsedProfile> read_nsight_export(const std::string& path, std::string source,
                                         const std::function<void(double)>& on_progress = {});

}  // namespace gpusleuth
