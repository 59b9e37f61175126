#pragma once

#include "fleet/node_state.hpp"

namespace gpusleuth::fleet {

// Appends a finding for each busy GPU that is much hotter, or has a much lower clock, than GPUs under a similar load.
// All `gpus` must be of one model, and those of a node must be adjacent. The evidence cites `source`.
void find_load_outliers(std::span<const EntitySummary* const> gpus, const std::string& source,
                        std::vector<Finding>& out);

}  // namespace gpusleuth::fleet
