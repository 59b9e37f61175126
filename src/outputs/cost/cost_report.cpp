#include "outputs/cost/cost_report.hpp"

#include <fmt/core.h>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"

namespace gpusleuth {

std::vector<CostRow> first_rows(std::span<const CostRow> rows, size_t most) {
  std::vector<CostRow> kept;
  CostRow others{.name = kOthersRow, .kind = CostRow::Kind::others};
  bool has_others = false;
  for (const CostRow& row : rows) {
    if (row.kind == CostRow::Kind::others || (row.kind == CostRow::Kind::named && kept.size() >= most)) {
      others.add(row);
      has_others = true;
    } else {
      kept.push_back(row);
    }
  }
  if (has_others) {
    kept.insert(std::ranges::upper_bound(kept, others.kind, {}, &CostRow::kind), others);
  }
  return kept;
}

std::vector<CostGroup> groups_of(const Cost& cost) {
  std::vector<CostGroup> groups;
  groups.reserve(kCostGroups.size() + cost.labels.size());
  for (size_t group = 0; group < kCostGroups.size(); ++group) {
    groups.push_back({kCostGroups.at(group), cost.groups.at(group)});
  }
  for (const auto& [key, rows] : cost.labels) {
    groups.push_back({key, rows});
  }
  return groups;
}

bool is_worth_showing(const CostGroup& group) {
  return std::ranges::any_of(group.rows, [&](const CostRow& row) {
    return row.kind == CostRow::Kind::named || (group.by == kCostGroups.front() && row.kind != CostRow::Kind::unnamed);
  });
}

std::string describe_prices_used(std::span<const Cost::Price> prices) {
  std::string text;
  for (const Cost::Price& price : prices) {
    std::string_view model = price.model;
    if (model.empty()) {
      model = "a GPU of no named model";
    }
    if (!is_known(price.per_hour)) {
      text += fmt::format("No price is known for {}. ", model);
    } else if (price.given) {
      text += fmt::format("At your ${:.2f} an hour for {}. ", price.per_hour, model);
    } else {
      text += fmt::format("Assumes ${:.2f} an hour for {}. ", price.per_hour, model);
    }
  }
  if (!std::ranges::all_of(prices, &Cost::Price::given)) {
    text += "Use --price to set your own.";
  }
  return std::string(trim(text));
}

std::string cost_basis(const Cost& cost) {
  std::string text;
  if (is_known(cost.monthly_spent)) {
    text = fmt::format("The monthly forecast assumes 730 hours at the mean rate of the {} with readings. ",
                       rough_duration(cost.covered_seconds));
  }
  return std::string(trim(text + describe_prices_used(cost.prices)));
}

}  // namespace gpusleuth
