#pragma once

#include <nlohmann/json.hpp>

#include "model/reports/node_view.hpp"

namespace gpusleuth {

// The `cost` of analyze, run and fleet. Each list has at most that many named rows, and sums to the total.
nlohmann::ordered_json cost_tree(const Cost& cost, size_t most_rows = SIZE_MAX);

// The `cost` of a node's page. Its `jobs` sum to `so_far`.
nlohmann::ordered_json node_cost_tree(const NodeView& view);

}  // namespace gpusleuth
