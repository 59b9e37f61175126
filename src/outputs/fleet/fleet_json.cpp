#include <algorithm>
#include <unordered_map>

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
#include "outputs/reports/report_phrases.hpp"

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
  if (is_known(fleet.start)) {
    json["start"] = rfc3339(fleet.start);
  }
  if (is_known(fleet.end)) {
    json["end"] = rfc3339(fleet.end);
  }
  if (!fleet.job_logs.empty()) {
    json["job_logs"] = fleet.job_logs;
  }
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

// An ordered object copies all its members whenever it grows, which is slow if one of them lists a whole fleet.
Json object_with_room(size_t members) {
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(members);
  return json;
}

// A list of objects, stored by key with each distinct value only once. The nodes and findings of a large fleet repeat
// most of their values, so this is several times smaller. web/src/packed.ts reads it, and docs/fleet.md describes it.
class PackedList {
 public:
  void push_back(Json object) {
    for (auto& [key, value] : object.get_ref<Json::object_t&>()) {
      Column& column = columns_[key];
      column.picks.resize(size_);
      column.picks.push_back(column.numbers.try_emplace(std::move(value), column.numbers.size() + 1).first->second);
    }
    ++size_;
  }

  Json to_json() && {
    Json columns = object_with_room(columns_.size());
    for (auto& [key, column] : columns_) {
      Json::array_t values(column.numbers.size());
      while (!column.numbers.empty()) {
        auto entry = column.numbers.extract(column.numbers.begin());
        values[entry.mapped() - 1] = std::move(entry.key());
      }
      columns[key] = {{"values", std::move(values)}, {"picks", column.picks}};
    }
    return {{"size", size_}, {"columns", std::move(columns)}};
  }

 private:
  struct Column {
    std::unordered_map<Json, size_t> numbers;  // of the distinct values, counted from 1
    std::vector<size_t> picks;                 // the number of each object's value, or 0 if the object lacks the key
  };

  std::map<std::string, Column> columns_;
  size_t size_ = 0;
};

// These two append what the page shows to a JSON array or a PackedList.
void add_shown_nodes(const FleetReport& fleet, auto& list) {
  for (size_t at = 0; at < fleet.nodes.size(); ++at) {
    const HostReport& host = fleet.report.hosts[at];
    Json node = object_with_room(12);
    node["name"] = host.facts.host;
    node["verdict"] = name_of(host.verdict);
    node["gpus"] = host.facts.gpus.size();
    add_ranking(node, fleet.nodes[at], at);
    node["heat"] = letters_of(fleet.nodes[at].heat);
    list.push_back(std::move(node));
  }
}

void add_shown_findings(const FleetReport& fleet, auto& list) {
  for (const Finding& finding : fleet.report.findings) {
    Json entry = finding_tree(finding);
    entry["subject"]["text"] = finding.subject.to_text();
    entry["remedy_text"] = to_text(finding.remedy);
    list.push_back(std::move(entry));
  }
}

// The page's data without the nodes and findings.
Json shown_summary(const FleetReport& fleet) {
  constexpr size_t kMostRows = 500;
  Json json = object_with_room(24);
  json.update(
      {{"schema", 1}, {"version", version()}, {"verdict", name_of(fleet.report.verdict)}, {"scope", scope_of(fleet)}});
  add_head(json, fleet, kMostRows);
  put(json, "origin_text", std::string(origin_in_words(fleet)));
  put(json, "outage", fleet.outage);
  json["cost_basis"] = cost_basis(fleet.cost);
  json["heat"] = {{"start", fleet.heat_start}, {"step", fleet.heat_step}};
  return json;
}

Json packed_fleet(const FleetReport& fleet) {
  Json json = shown_summary(fleet);
  PackedList nodes;
  add_shown_nodes(fleet, nodes);
  json["nodes"] = std::move(nodes).to_json();
  PackedList findings;
  add_shown_findings(fleet, findings);
  json["findings"] = std::move(findings).to_json();
  return json;
}

}  // namespace

std::string fleet_as_json(const FleetReport& fleet) {
  Json json = object_with_room(24);
  json.update({{"schema", 1}, {"verdict", name_of(fleet.report.verdict)}});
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

Json fleet_tree_for_page(const FleetReport& fleet) {
  Json json = shown_summary(fleet);
  add_shown_nodes(fleet, json["nodes"] = Json::array());
  add_shown_findings(fleet, json["findings"] = Json::array());
  return json;
}

Json fleet_tree_for_saved_page(const FleetReport& fleet) {
  Json json = packed_fleet(fleet);
  if (has_months(fleet)) {
    json["bill"] = bill_tree(*fleet.cost.months);
    json["bill_csv"] = bill_as_csv(*fleet.cost.months);
  }
  return json;
}

std::string fleet_view_as_json(const FleetReport& fleet) { return compact_json(fleet_tree_for_page(fleet)); }

std::string packed_fleet_view_as_json(const FleetReport& fleet) { return compact_json(packed_fleet(fleet)); }

}  // namespace gpusleuth
