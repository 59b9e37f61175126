#pragma once

// The rows and sentences about cost that all reports share.

#include "model/reports/analysis.hpp"

namespace gpusleuth {

// A group's rows, with the named ones beyond the first `most` merged into the row of the others. They still sum to
// the total.
std::vector<CostRow> first_rows(std::span<const CostRow> rows, size_t most);

struct CostGroup {
  std::string_view by;  // one of kCostGroups, or a label's trait
  std::span<const CostRow> rows;
};

// Those of kCostGroups, and then the labels. They point into the cost.
std::vector<CostGroup> groups_of(const Cost& cost);

// Whether the group says more than the total and the groups before it, and so is worth showing to people.
bool is_worth_showing(const CostGroup& group);

// The prices, and whose they are, in sentences.
std::string describe_prices_used(std::span<const Cost::Price> prices);

// What the forecast rests on, and the prices, in sentences.
std::string cost_basis(const Cost& cost);

}  // namespace gpusleuth
