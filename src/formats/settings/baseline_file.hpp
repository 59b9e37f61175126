#pragma once

#include <string>

#include "base/error.hpp"
#include "model/facts/facts.hpp"

namespace gpusleuth {

// Returns the JSON that --save-baseline writes, with the figures rounded to two decimals.
std::string write_baseline(const Baseline& baseline);

// `file` is the name for messages and evidence. It fails for other JSON, for a damaged file, and for a newer version.
Result<Baseline> parse_baseline(std::string_view bytes, const std::string& file);

}  // namespace gpusleuth
