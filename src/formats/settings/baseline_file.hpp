#pragma once

#include <string>

#include "base/error.hpp"
#include "model/facts/facts.hpp"

namespace gpusleuth {

std::string write_baseline(const Baseline& baseline);

// `file` is for messages and evidence.
Result<Baseline> parse_baseline(std::string_view bytes, const std::string& file);

}  // namespace gpusleuth
