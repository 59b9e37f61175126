#pragma once

#include "analysis/conclusion.hpp"

namespace gpusleuth::analysis {

// All that the analyser has learnt.
struct Memory {
  Hosts hosts;
  double first = kUnknown;
  double last = kUnknown;
};

std::string save(const Memory& memory);
Result<Memory> load(std::string_view saved);

}  // namespace gpusleuth::analysis
