#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "base/version.hpp"
#include "model/billing/bill_json.hpp"
#include "model/findings/finding_json.hpp"
#include "outputs/cost/bill_report.hpp"
#include "outputs/cost/cost_json.hpp"
#include "outputs/cost/cost_report.hpp"
#include "outputs/fleet/fleet_report.hpp"
#include "outputs/page/page.hpp"
#include "outputs/reports/report_json.hpp"
#include "outputs/reports/report_words.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::ordered_json;

void add_ranking(Json& host, const FleetNode& node, size_t place) {
  host["rank"] = place + 1;
  host["reachable"] = node.problem.empty();
  put(host, "problem", node.problem);
  put(host, "url", node.url);
  put(host, "reason", node.reason);
  put(host, "utilization", node.utilization);
  put(host, "jobs", node.jobs);
}

void add_head(Json& json, const FleetReport& fleet, size_t most_rows) {
  json["summary"] = fleet.headline;
  json["origin"] = Origin{fleet.origin}.kind_name();
  put(json, "start", is_known(fleet.start) ? rfc3339(fleet.start) : "");
  put(json, "end", is_known(fleet.end) ? rfc3339(fleet.end) : "");
  if (!fleet.cost.prices.empty()) {
    json["cost"] = cost_tree(fleet.cost, most_rows);
  }
  json["notes"] = notes_on(fleet);
}

bool has_months(const FleetReport& fleet) { return fleet.cost.months && !fleet.cost.months->months.empty(); }

// A letter for each step, from A at 0% to U at 100%, or a blank: 10,000 nodes' numbers would take ten times the room.
std::string letters_of(const std::vector<float>& heat) {
  std::string letters;
  for (const float value : heat) {
    if (std::isnan(value)) {
      letters += ' ';
    } else {
      letters += static_cast<char>('A' + std::lround(std::clamp(value, 0.0F, 100.0F) / 5));
    }
  }
  return letters;
}

}  // namespace

std::string fleet_as_json(const FleetReport& fleet) {
  Json json{{"schema", 1}, {"verdict", name_of(fleet.report.verdict)}};
  add_head(json, fleet, SIZE_MAX);
  if (has_months(fleet)) {
    json["bill"] = bill_tree(*fleet.cost.months);
  }
  Json report = report_tree(fleet.report, false);
  for (size_t at = 0; at < fleet.nodes.size(); ++at) {
    add_ranking(report["hosts"][at], fleet.nodes[at], at);
  }
  for (auto&& [key, value] : report.items()) {
    json[key] = std::move(value);
  }
  return print_json(json);
}

Json shown_fleet(const FleetReport& fleet) {
  constexpr size_t kMostRows = 500;
  Json json{
      {"schema", 1}, {"version", version()}, {"verdict", name_of(fleet.report.verdict)}, {"scope", scope_of(fleet)}};
  add_head(json, fleet, kMostRows);
  put(json, "origin_text", std::string(origin_in_words(fleet)));
  put(json, "outage", fleet.outage);
  json["cost_basis"] = cost_basis(fleet.cost);
  json["heat"] = {{"start", fleet.heat_start}, {"step", fleet.heat_step}};
  Json nodes = Json::array();
  for (size_t at = 0; at < fleet.nodes.size(); ++at) {
    const HostReport& host = fleet.report.hosts[at];
    Json& node = nodes.emplace_back(
        Json{{"name", host.facts.host}, {"verdict", name_of(host.verdict)}, {"gpus", host.facts.gpus.size()}});
    add_ranking(node, fleet.nodes[at], at);
    node["heat"] = letters_of(fleet.nodes[at].heat);
  }
  json["nodes"] = std::move(nodes);
  Json findings = Json::array();
  for (const Finding& finding : fleet.report.findings) {
    Json& entry = findings.emplace_back(finding_tree(finding));
    entry["subject"]["text"] = finding.subject.in_words();
    entry["remedy_text"] = in_words(finding.remedy);
  }
  json["findings"] = std::move(findings);
  return json;
}

Json saved_fleet(const FleetReport& fleet) {
  Json json = shown_fleet(fleet);
  if (has_months(fleet)) {
    json["bill"] = bill_tree(*fleet.cost.months);
    json["bill_csv"] = bill_as_csv(*fleet.cost.months);
  }
  return json;
}

std::string fleet_view_as_json(const FleetReport& fleet) { return compact_json(shown_fleet(fleet)); }

}  // namespace gpusleuth
