#include "outputs/finding_json.hpp"

#include <algorithm>

#include "base/timestamp.hpp"
#include "outputs/json_keys.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::ordered_json;

std::string shown_time(const std::optional<Moment>& moment) {
  return moment && moment->time && !moment->year_guessed ? rfc3339(*moment->time) : "";
}

}  // namespace

Json finding_tree(const Finding& finding) {
  constexpr double kLargestCount = 9e15;
  Json json{{"key", finding.key}, {"id", info(finding.id).name}};
  put(json, "code", finding.code);
  json["severity"] = name_of(finding.severity);
  json["layer"] = name_of(finding.layer);
  put(json, "host", finding.host);
  put(json, "gpu", finding.subject.gpu);
  put(json, "workload", finding.workload);
  Json& subject = json["subject"] = {{"kind", finding.subject.kind}};
  put(subject, "pci", finding.subject.pci);
  put(subject, "uuid", finding.subject.uuid);
  put(subject, "name", finding.subject.name);
  json["count"] = static_cast<int64_t>(std::clamp(finding.count, 0.0, kLargestCount));
  put(json, "start", shown_time(finding.first));
  put(json, "end", shown_time(finding.last));
  put(json, "caused_by", finding.caused_by);
  put(json, "ended", finding.ended);
  json["summary"] = finding.summary;
  json["action"] = finding.action;
  json["remedy"] = name_of(finding.remedy);
  json["evidence"] = Json::array();
  for (const Evidence& evidence : finding.evidence) {
    Json& line = json["evidence"].emplace_back(Json{{"source", evidence.source}});
    if (evidence.line > 0) {
      line["line"] = evidence.line;
    }
    line["text"] = evidence.text;
  }
  return json;
}

}  // namespace gpusleuth
