// A report's JSON, with the words and the picture that the page shows beside it.

#include "model/facts/measurement.hpp"
#include "outputs/analysis/analysis_report.hpp"
#include "outputs/page/page.hpp"
#include "outputs/reports/report_json.hpp"
#include "outputs/reports/report_phrases.hpp"
#include "outputs/reports/topology_picture.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::ordered_json;

Json topology_json(const TopologyPicture& picture) {
  Json devices = Json::array();
  for (const TopologyPicture::Device& device : picture.devices) {
    Json& entry = devices.emplace_back(Json{{"name", device.name},
                                            {"numa_node", device.numa_node},
                                            {"uplink", device.uplink},
                                            {"outlet", device.outlet},
                                            {"linked", device.is_linked},
                                            {"peers", device.peers}});
    if (device.gpu) {
      entry["gpu"] = *device.gpu;
    }
    if (device.hub) {
      entry["switch"] = *device.hub;
    }
    for (const auto& [key, fault] : {std::pair("fault", device.own_fault),
                                     {"uplink_fault", device.uplink_fault},
                                     {"outlet_fault", device.outlet_fault}}) {
      if (fault != nullptr) {
        entry[key] = fault->key;
      }
    }
  }
  return {{"link_name", picture.link_name}, {"has_tree", picture.has_tree}, {"devices", std::move(devices)}};
}

void add_page_texts(const Report& report, Json& json) {
  for (size_t at = 0; at < kLayerNames.size(); ++at) {
    json["layers"][at]["applies"] = report.layer_results.by_layer.at(at).applies;
  }
  for (size_t at = 0; at < report.findings.size(); ++at) {
    const Finding& finding = report.findings[at];
    json["findings"][at]["subject"]["text"] = finding.subject.to_text();
    json["findings"][at]["remedy_text"] = to_text(finding.remedy);
    for (const auto& [label, text] : job_statements(finding)) {
      json["findings"][at]["statements"].push_back(Json::array({label, text}));
    }
  }
  for (size_t at = 0; at < report.inputs.size(); ++at) {
    json["inputs"][at]["shortfall"] = describe_unread_part(report.inputs[at]);
  }
  // Each picture goes through the findings that it is given, so it gets only those of its host.
  std::map<std::string_view, std::vector<Finding>> alarms_by_host;
  for (const Finding& finding : report.findings) {
    if (finding.severity > Severity::info) {
      alarms_by_host[finding.host].push_back(finding);
    }
  }
  for (size_t at = 0; at < report.hosts.size(); ++at) {
    json["hosts"][at].erase("facts");
    json["hosts"][at].erase("measurements");
    json["hosts"][at]["measured"] = summarize_measurements(report.hosts[at].facts);
    json["hosts"][at]["topology"] =
        topology_json(picture_of(report.hosts[at].facts, alarms_by_host[report.hosts[at].facts.host]));
  }
}

}  // namespace

Json report_tree_for_page(const Report& report) {
  Json json = report_tree(report, false);
  json["summary"] = headline(report);
  add_page_texts(report, json);
  return json;
}

Json analysis_tree_for_page(const Analysis& analysis, ProfileViews views) {
  Json json = analysis_tree(analysis);
  add_page_texts(analysis.report, json);
  json["scope"] = scope_of(analysis);
  json["statements"] = Json::array();
  for (const auto& [label, text] : statements_on(analysis)) {
    json["statements"].push_back(Json::array({label, text}));
  }
  if (views != nullptr) {
    json["views"] = *views;
  }
  return json;
}

std::string judged_paste_as_json(const Analysis& analysis, ProfileViews views) {
  if (analysis.entities.empty() && !analysis.profile) {
    return compact_json(report_tree_for_page(analysis.report));
  }
  return compact_json(analysis_tree_for_page(analysis, views));
}

}  // namespace gpusleuth
