#pragma once

#include <string>

#include "model/readings/watch_group.hpp"

namespace gpusleuth {

// "GPU 3 (0000:3b:00.0): DCGM_FI_DEV_GPU_TEMP is above the limit of 90 C in watch group 'training', at 93".
std::string describe_violation(const Violation& change);

// A webhook's body. Chat services show its `text`.
std::string violation_as_json(const Violation& change, const std::string& host, const std::string& agent_url);

}  // namespace gpusleuth
