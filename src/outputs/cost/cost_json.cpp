#include "outputs/cost/cost_json.hpp"

#include "model/billing/bill_json.hpp"
#include "model/billing/owner.hpp"
#include "model/reports/json_keys.hpp"
#include "outputs/cost/cost_report.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::ordered_json;

constexpr auto kForecastBasis = "mean_pace";

// Dollars by their use.
struct Uses {
  double working = 0;
  double wasted = 0;
  double free = 0;
};

Json uses_json(const Uses& uses, double factor = 1) {
  Json json = Json::object();
  put(json, "working", std::max(uses.working, 0.0) * factor);
  put(json, "wasted", std::max(uses.wasted, 0.0) * factor);
  put(json, "free", uses.free * factor);
  return json;
}

Json job_rows(const std::map<std::string, JobSpending>& jobs, Uses rest) {
  constexpr double kRoundingError = 1e-6;
  Json rows = Json::array();
  const auto add = [&](std::string_view name, CostRow::Kind kind, const Uses& uses) {
    rows.emplace_back(Json{{"name", name}, {"kind", name_of(kind)}}).update(uses_json(uses));
  };
  for (const auto& [name, job] : jobs) {
    add(name, CostRow::Kind::named, {job.working, job.wasted});
    rest.working -= job.working;
    rest.wasted -= job.wasted;
  }
  if (rest.working + rest.wasted > kRoundingError) {
    add("(no job, or ended)", CostRow::Kind::others, {rest.working, rest.wasted});
  }
  if (rest.free > kRoundingError) {
    add(kFreeRow, CostRow::Kind::free, {.free = rest.free});
  }
  return rows;
}

}  // namespace

Json cost_tree(const Cost& cost, size_t most_rows) {
  Json json{{"currency", "USD"}, {"forecast", kForecastBasis}};
  put(json, "covered_seconds", cost.covered_seconds);
  json.update(cost_row_tree(cost));
  put(json, "kilowatt_hours", cost.kilowatt_hours);
  for (const CostGroup& group : groups_of(cost)) {
    Json rows = Json::array();
    for (const CostRow& row : first_rows(group.rows, most_rows)) {
      rows.push_back(cost_row_tree(row));
    }
    if (group.by.starts_with(traits::kLabelPrefix)) {
      json["labels"][std::string(owner_kind_name(group.by))] = std::move(rows);
    } else {
      json[std::string(group.by) + "s"] = std::move(rows);
    }
  }
  json["prices"] = prices_tree(cost.prices);
  return json;
}

Json node_cost_tree(const NodeView& view) {
  Uses so_far;
  Uses present;  // dollars an hour, as the GPUs are used now
  double covered = 0;
  std::vector<Cost::Price> prices;
  for (const NodeView::Card& card : view.gpus) {
    if (!card.spending) {
      continue;
    }
    const GpuSpending& gpu = *card.spending;
    if (std::ranges::count(prices, gpu.price.model, &Cost::Price::model) == 0) {
      prices.push_back(gpu.price);
    }
    const double price = std::fmax(gpu.price.per_hour, 0);
    present.working += price * gpu.held_share * (1 - gpu.lost_share);
    present.wasted += price * gpu.held_share * gpu.lost_share;
    present.free += price * (1 - gpu.held_share);
    so_far.working += gpu.working;
    so_far.wasted += gpu.wasted;
    so_far.free += gpu.free;
    covered = std::max(covered, gpu.covered_seconds);
  }
  const auto at_mean_pace = [&](double hours) {
    if (covered > 0) {
      return uses_json(so_far, hours * 3600 / covered);
    }
    return uses_json(present, hours);
  };
  // A file often ends with its job, and that moment says nothing of the pace.
  Json per_hour = uses_json(present);
  if (view.origin.kind == Origin::Kind::replay) {
    per_hour = at_mean_pace(1);
  }
  Json json{{"currency", "USD"},
            {"forecast", kForecastBasis},
            {"prices", prices_tree(prices)},
            {"so_far", uses_json(so_far)},
            {"per_hour", std::move(per_hour)},
            {"per_month", at_mean_pace(Cost::kHoursPerMonth)},
            {"jobs", job_rows(view.jobs, so_far)}};
  put(json, "covered_seconds", covered);
  return json;
}

}  // namespace gpusleuth
