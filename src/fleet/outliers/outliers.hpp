#pragma once

// Faults that show only when a node is compared with others that have the same GPUs.

#include "fleet/node_state.hpp"

namespace gpusleuth::fleet {

// The trait of a GPU whose busy means are not those of the job that it has now.
inline constexpr auto kLoadIsOfEarlierJob = "load_is_of_earlier_job";

// Returns findings on GPUs that are hotter or slower than their peers or have a narrower link, and on nodes that lack a
// GPU or differ in driver, firmware or power limit. The evidence cites `source`.
std::vector<Finding> find_outliers(std::span<const NodeState* const> nodes, const std::string& source);

// Gives each node that has no baseline the median test results of the nodes with the same hardware.
void set_baselines(std::span<Facts> hosts);

// Summarises the GPUs of a node that has only a snapshot, such as saved nvidia-smi output, for find_outliers().
std::vector<EntitySummary> gpus_of(const Facts& facts);

}  // namespace gpusleuth::fleet
