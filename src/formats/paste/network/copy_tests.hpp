#pragma once

#include <optional>
#include <string_view>

#include "model/facts/comm_facts.hpp"

namespace gpusleuth::paste {

// Absent for a test that loads several paths at once or measures latency: those have no figure to be held against.
std::optional<CopyTest::Path> nvbandwidth_path(std::string_view test);

}  // namespace gpusleuth::paste
