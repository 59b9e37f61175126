#include "model/findings/finding_json.hpp"

#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "model/findings/named_finding.hpp"
#include "model/reports/json_keys.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::ordered_json;

std::string shown_time(const std::optional<Moment>& moment) {
  if (moment && moment->time && !moment->year_guessed) {
    return rfc3339(*moment->time);
  }
  return "";
}

std::optional<unsigned> number_in(const Json& json, const char* key) {
  if (!json.contains(key)) {
    return std::nullopt;
  }
  return json.at(key).get<unsigned>();
}

std::optional<Moment> moment_in(const Json& json, const char* key) {
  const std::optional<double> time = parse_timestamp(json.value(key, ""));
  if (!time) {
    return std::nullopt;
  }
  return Moment{time};
}

void read_job_keys(const Json& json, Finding& finding) {
  finding.ranks = json.value("ranks", std::vector<unsigned>());
  if (json.contains("location")) {
    const Json& place = json.at("location");
    finding.location = {place.value("file", ""), place.value("line", 0U), place.value("function", "")};
  }
  if (const auto* name = std::ranges::find(kBlameNames, json.value("blame", "")); name != kBlameNames.end()) {
    finding.blame = static_cast<Blame>(name - kBlameNames.begin());
  }
  if (json.contains("retry_can_help")) {
    finding.retry_can_help = json.at("retry_can_help").get<bool>();
  }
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
  if (json.contains("start")) {
    for (const Episode& episode : finding.episodes) {
      json["episodes"].push_back(
          {{"start", rfc3339(episode.start)}, {"end", rfc3339(episode.end)}, {"holds", episode.holds}});
    }
  }
  put(json, "caused_by", finding.caused_by);
  put(json, "ended", finding.ended);
  if (!finding.ranks.empty()) {
    json["ranks"] = finding.ranks;
  }
  if (const std::optional<CodeLocation>& place = finding.location) {
    json["location"] = location_tree(*place);
  }
  if (finding.blame) {
    json["blame"] = name_of(*finding.blame);
  }
  if (finding.retry_can_help) {
    json["retry_can_help"] = *finding.retry_can_help;
  }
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

Finding read_finding(const Json& json) {
  const Json& subject = json.at("subject");
  Finding finding =
      finding_named(json.value("id", ""), find_severity(json.value("severity", "")).value_or(Severity::warning),
                    json.value("host", ""),
                    {subject_kind(subject.value("kind", "")), PciAddress::parse(subject.value("pci", "")),
                     subject.value("uuid", ""), subject.value("name", ""), number_in(json, "gpu")},
                    number_in(json, "code"));
  if (const std::string key = json.value("key", ""); key.size() > finding.host.size()) {
    finding.key = key;
  }
  finding.workload = json.value("workload", "");
  finding.caused_by = json.value("caused_by", "");
  finding.summary = json.value("summary", finding.summary);
  finding.ended = json.value("ended", "");
  if (const auto* layer = std::ranges::find(kLayerNames, json.value("layer", "")); layer != kLayerNames.end()) {
    finding.layer = static_cast<Layer>(layer - kLayerNames.begin());
  }
  if (const size_t mark = key_on_host(finding).find('#'); mark != std::string_view::npos) {
    finding.variant = key_on_host(finding).substr(mark + 1);
  }
  for (const Json& episode : json.value("episodes", Json::array())) {
    finding.episodes.push_back({parse_timestamp(episode.value("start", "")).value_or(0),
                                parse_timestamp(episode.value("end", "")).value_or(0), episode.value("holds", false)});
  }
  read_job_keys(json, finding);
  finding.count = json.value("count", 1.0);
  finding.first = moment_in(json, "start");
  finding.last = moment_in(json, "end");
  finding.advise(find_remedy(json.value("remedy", "")).value_or(finding.remedy), json.value("action", finding.action));
  for (const Json& line : json.at("evidence")) {
    finding.evidence.push_back({line.value("source", ""), 0, line.value("text", "")});
  }
  return finding;
}

Json parse_shallow_json(std::string_view text) {
  constexpr int kDeepest = 16;
  return Json::parse(text, [](int depth, auto /*event*/, Json& /*value*/) { return depth < kDeepest; });
}

std::string write_findings(std::span<const Finding> findings) {
  Json list = Json::array();
  std::ranges::transform(findings, std::back_inserter(list), finding_tree);
  return compact_json({{"schema", 1}, {"findings", std::move(list)}});
}

Result<std::vector<Finding>> read_findings(std::string_view text) {
  try {
    const Json json = parse_shallow_json(text);
    std::vector<Finding> findings;
    std::ranges::transform(json.at("findings"), std::back_inserter(findings), read_finding);
    return findings;
  } catch (const Json::exception& /*error*/) {
    return fail("it is not a list of findings");
  }
}

}  // namespace gpusleuth
