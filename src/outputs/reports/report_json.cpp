#include "outputs/reports/report_json.hpp"

#include "model/findings/finding_json.hpp"
#include "model/reports/json_keys.hpp"

#include "base/strings/timestamp.hpp"
#include "model/facts/facts_json.hpp"
#include "model/facts/measurement.hpp"
#include "outputs/reports/report.hpp"
#include "outputs/reports/server_report.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::ordered_json;

Json layers_json(const LayerResults& layer_results) {
  Json layers = Json::array();
  for (size_t at = 0; at < kLayerNames.size(); ++at) {
    const LayerResult& layer_result = layer_results.by_layer.at(at);
    Json& layer = layers.emplace_back(Json{{"name", kLayerNames.at(at)}, {"status", name_of(layer_result.status)}});
    put(layer, "checked", layer_result.checked);
    put(layer, "not_checked", layer_result.gaps);
  }
  return layers;
}

Json host_json(const HostReport& host, bool with_facts) {
  Json json = Json::object();
  put(json, "name", host.facts.host);
  json["verdict"] = name_of(host.verdict);
  json["layers"] = layers_json(host.layer_results);
  json["gpus"] = Json::array();
  for (const GpuFacts& gpu : host.facts.gpus) {
    Json& entry = json["gpus"].emplace_back(Json::object());
    put(entry, "index", gpu.index);
    put(entry, "pci", gpu.pci);
    put(entry, "model", gpu.model);
    put(entry, "uuid", gpu.uuid);
  }
  for (const Measurement& one : measurements_of(host.facts)) {
    json["measurements"].push_back({{"layer", name_of(one.layer)},
                                    {"test", one.test},
                                    {"place", one.place},
                                    {"value", one.value},
                                    {"unit", one.unit}});
  }
  if (with_facts) {
    json["facts"] = Json::parse(write_fact_values(host.facts));
  }
  return json;
}

}  // namespace

Json report_tree(const Report& report, bool with_facts) {
  Json json{{"schema", 1}, {"verdict", name_of(report.verdict)}};
  // An ordered object copies all that it holds each time it grows, and callers add more keys.
  constexpr size_t kMostKeys = 32;
  json.get_ref<Json::object_t&>().reserve(kMostKeys);
  if (report.suspect) {
    json["suspect_layer"] = name_of(*report.suspect);
  }
  json["inputs"] = Json::array();
  for (const Input& input : report.inputs) {
    Json& entry = json["inputs"].emplace_back(Json{{"path", input.path},
                                                   {"formats", input.formats},
                                                   {"lines", input.lines},
                                                   {"lines_not_understood", input.lines_not_understood}});
    put(entry, "notes", input.notes);
  }
  json["layers"] = layers_json(report.layer_results);
  json["findings"] = Json::array();
  for (const Finding& finding : report.findings) {
    json["findings"].push_back(finding_tree(finding));
  }
  if (Json servers = servers_tree(report); !servers.empty()) {
    json["servers"] = std::move(servers);
  }
  if (report.next) {
    json["next"] = {{"layer", name_of(report.next->layer)}, {"command", report.next->command}};
  }
  json["hosts"] = Json::array();
  for (const HostReport& host : report.hosts) {
    json["hosts"].push_back(host_json(host, with_facts));
  }
  return json;
}

std::string report_as_json(const Report& report) { return print_json(report_tree(report, true)); }

}  // namespace gpusleuth
