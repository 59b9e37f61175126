#include "model/billing/bill_json.hpp"

#include <cerrno>

#include "base/text.hpp"
#include "model/billing/owner.hpp"
#include "model/findings/finding_json.hpp"
#include "model/reports/json_keys.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::ordered_json;

constexpr auto kFormat = "gpusleuth-bill";
constexpr int kVersion = 1;
constexpr size_t kMostGroups = 64;
constexpr double kLargestFigure = 1e18;

constexpr auto kFigures = std::to_array<std::pair<const char*, double CostRow::*>>({
    {"gpu_hours", &CostRow::gpu_hours},
    {"wasted_gpu_hours", &CostRow::wasted_gpu_hours},
    {"free_gpu_hours", &CostRow::free_gpu_hours},
    {"spent", &CostRow::spent},
    {"wasted", &CostRow::wasted},
    {"free", &CostRow::free},
});

Failure not_a_bill(std::string_view why) {
  return fail(Error{fmt::format("it is not a complete bill: {}", why), EBADMSG});
}

Json month_tree(Month month, const MonthBill& bill) {
  Json json{{"month", month_name(month)}};
  put(json, "id", bill.id);
  put(json, "until", bill.until);
  json.update(cost_row_tree(bill.total()));
  if (bill.unread_node_hours > 0) {
    put(json, "unread_node_hours", bill.unread_node_hours);
  }
  json["prices"] = prices_tree(bill.prices);
  json["groups"] = Json::object();
  for (const auto& [group, names] : bill.groups) {
    Json& rows = json["groups"][group] = Json::array();
    for (const CostRow& row : bill.rows(group)) {
      rows.push_back(cost_row_tree(row));
    }
  }
  return json;
}

// This function and the next two throw Json::exception for a missing key or a wrong type. read_bill() catches it.
Result<CostRow> read_figures(const Json& json) {
  CostRow row{.gpu_hours = json.at("gpu_hours").get<double>()};
  for (const auto& [key, figure] : kFigures) {
    row.*figure = json.value(key, row.*figure);
    if (row.*figure < 0 || row.*figure > kLargestFigure) {
      return not_a_bill(fmt::format("a value of {} is negative or impossibly large", key));
    }
  }
  return row;
}

Status read_group(const std::string& group, const Json& rows, MonthBill& bill) {
  if (!is_owner_trait(group) || bill.groups.size() >= kMostGroups || !rows.is_array()) {
    return not_a_bill("it groups its rows by an unknown key, or has too many groups");
  }
  MonthBill::Rows& names = bill.groups[group];
  CostRow sum;
  for (const Json& row : rows) {
    const auto figures = read_figures(row);
    if (!figures) {
      return fail(figures.error());
    }
    sum.add(*figures);
    const auto kind = row.at("kind").get<std::string>();
    if (kind == name_of(CostRow::Kind::unnamed)) {
      names[""].add(*figures);
    } else if (kind != name_of(CostRow::Kind::free)) {
      names[row.at("name").get<std::string>()].add(*figures);
    }
  }
  // Each figure is rounded to a millionth, anew at each start of an agent.
  const double tolerance = 1e-3 * static_cast<double>(rows.size() + 1);
  const CostRow total = bill.total();
  if (std::abs(sum.gpu_hours - total.gpu_hours) > tolerance || std::abs(sum.spent - total.spent) > tolerance) {
    return not_a_bill(fmt::format("its rows by {} do not sum to the total", group));
  }
  return {};
}

Result<MonthBill> read_month(const Json& json) {
  const auto total = read_figures(json);
  if (!total) {
    return fail(total.error());
  }
  MonthBill bill{.held = *total, .id = json.value("id", ""), .until = json.value("until", kUnknown)};
  bill.unread_node_hours = std::clamp(json.value("unread_node_hours", 0.0), 0.0, kLargestFigure);
  // The file has only the total, so split it into held and free time again.
  if (const double hours = total->free_gpu_hours; hours > 0) {
    bill.free = {.gpu_hours = hours, .free_gpu_hours = hours, .spent = total->free, .free = total->free};
    bill.held.gpu_hours = std::max(total->gpu_hours - hours, 0.0);
    bill.held.free_gpu_hours = 0;
    if (is_known(total->free)) {
      bill.held.spent = std::max(total->spent - total->free, 0.0);
      bill.held.free = bill.free.wasted = 0;
    }
  }
  for (const Json& price : json.at("prices")) {
    bill.add_price({price.value("model", ""), price.value("per_hour", kUnknown), !price.value("assumed", true)});
  }
  for (const auto& [group, rows] : json.at("groups").items()) {
    if (const Status read = read_group(group, rows, bill); !read) {
      return fail(read.error());
    }
  }
  return bill;
}

}  // namespace

Json cost_row_tree(const CostRow& row) {
  Json json = Json::object();
  if (row.kind != CostRow::Kind::total) {
    json = {{"name", row.name}, {"kind", name_of(row.kind)}};
  }
  for (const auto& [key, figure] : kFigures) {
    put(json, key, row.*figure);
  }
  put(json, "monthly_spent", row.monthly_spent);
  put(json, "monthly_wasted", row.monthly_wasted);
  if (row.costliest) {
    put(json, "lost_to", std::string(info(*row.costliest).name));
  }
  return json;
}

Json prices_tree(std::span<const Cost::Price> prices) {
  Json json = Json::array();
  for (const Cost::Price& price : prices) {
    Json& entry = json.emplace_back(Json{{"assumed", !price.given}});
    put(entry, "model", price.model);
    put(entry, "per_hour", price.per_hour);
  }
  return json;
}

Json bill_tree(const MonthlyBill& bill) {
  Json json{{"format", kFormat},
            {"version", kVersion},
            {"time_zone", "UTC"},
            {"currency", "USD"},
            {"origin", Origin{bill.origin}.kind_name()}};
  put(json, "missing", bill.missing);
  put(json, "notes", bill.notes);
  json["months"] = Json::array();
  for (const auto& [month, figures] : bill.months) {
    json["months"].push_back(month_tree(month, figures));
  }
  return json;
}

std::string write_bill(const MonthlyBill& bill) { return compact_json(bill_tree(bill)); }

bool starts_like_bill(std::string_view start) {
  constexpr size_t kFirstKey = 64;
  return trim(start).starts_with('{') && contains(start.substr(0, kFirstKey), fmt::format("\"{}\"", kFormat));
}

Result<MonthlyBill> read_bill(std::string_view text) {
  try {
    const Json json = parse_shallow_json(text);
    if (!json.is_object() || json.value("format", "") != kFormat) {
      return not_a_bill("it is cut short, or is another kind of file");
    }
    if (json.at("version").get<double>() > kVersion) {
      return fail(Error{fmt::format("it has version {}, and this release reads version {}",
                                    json.at("version").get<double>(), kVersion),
                        ENOTSUP});
    }
    MonthlyBill bill{.missing = json.value("missing", std::vector<std::string>()),
                     .notes = json.value("notes", std::vector<std::string>())};
    const auto* origin = std::ranges::find(Origin::kKindNames, json.value("origin", "live"));
    bill.origin = static_cast<Origin::Kind>(std::min<ptrdiff_t>(origin - Origin::kKindNames.begin(), 2));
    for (const Json& entry : json.at("months")) {
      const auto month = parse_month(entry.at("month").get<std::string>());
      if (!month || bill.months.contains(*month)) {
        return not_a_bill("a month is not named like 2027-01, or comes twice");
      }
      auto figures = read_month(entry);
      if (!figures) {
        return fail(figures.error());
      }
      bill.months[*month] = std::move(*figures);
    }
    return bill;
  } catch (const Json::exception& /*error*/) {
    return not_a_bill("a key is missing or has the wrong type");
  }
}

}  // namespace gpusleuth
