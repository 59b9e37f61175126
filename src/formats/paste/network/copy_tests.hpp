#pragma once

#include <optional>
#include <string_view>

#include "model/facts/comm_facts.hpp"

namespace gpusleuth::paste {

// Returns the path that one of nvbandwidth's tests measures. It returns nothing for a test that loads several paths at
// once or measures latency, since there is no expected figure to compare those with.
std::optional<CopyTest::Path> nvbandwidth_path(std::string_view test);

}  // namespace gpusleuth::paste
