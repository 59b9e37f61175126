#include "fleet/streaming/records.hpp"

#include <algorithm>

#include "model/findings/finding_json.hpp"
#include "model/reports/json_keys.hpp"

namespace gpusleuth::fleet {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array kCompared{Signal::gpu_temp, Signal::sm_clock, Signal::power, Signal::power_limit,
                               Signal::pcie_width};

Json to_json(const EntitySummary& gpu) {
  Json json{{"name", gpu.entity.name}};
  put(json, "model", gpu.entity.model);
  put(json, "workload", gpu.entity.workload);
  json["traits"] = gpu.entity.traits;
  json["held"] = gpu.is_held;
  if (gpu.seconds > 0) {
    put(json, "job_seconds", std::round(gpu.seconds));
  }
  put(json, "lost_share", gpu.lost_share);
  if (gpu.costliest) {
    json["lost_to"] = info(*gpu.costliest).name;
  }
  put(json, "busy_seconds", std::round(gpu.busy_seconds));
  for (const Signal signal : kCompared) {
    if (gpu.busy_means.has(signal)) {
      put(json["while_busy"], info(signal).name, std::round(gpu.busy_means[signal] * 10) / 10);
    }
  }
  return json;
}

EntitySummary read_gpu(const Json& json, const std::string& host) {
  EntitySummary gpu{{EntityKind::gpu, host, json.value("name", ""), json.value("model", ""), json.value("workload", ""),
                     json.at("traits").get<std::map<std::string, std::string>>()}};
  gpu.seconds = json.value("job_seconds", 0.0);
  gpu.is_held = json.value("held", false);
  gpu.lost_share = std::clamp(json.value("lost_share", 0.0), 0.0, 1.0);
  gpu.costliest = find_finding(json.value("lost_to", ""));
  gpu.busy_seconds = json.value("busy_seconds", 0.0);
  const Json means = json.value("while_busy", Json::object());
  for (const Signal signal : kCompared) {
    gpu.busy_means[signal] = means.value(std::string(info(signal).name), kUnknown);
  }
  return gpu;
}

}  // namespace

std::string write_record(const Record& record) {
  const NodeState& state = record.state;
  Json json{{"schema", 1},
            {"kind", record.is_of_job ? "job" : "host"},
            {"name", state.name},
            {"time_ms", std::llround(state.time * 1000)},
            {"opened", record.opened},
            {"resolved", record.resolved},
            {"findings", Json::array()}};
  for (const Finding& finding : state.findings) {
    json["findings"].push_back(finding_tree(finding));
  }
  if (record.is_last) {
    json["last"] = true;
  }
  if (record.is_of_job) {
    put(json, "lost_share", record.lost_share);
  } else {
    json["origin"] = Origin{state.origin}.kind_name();
    put(json, "unreachable", state.problem);
    put(json, "utilization", std::round(state.utilization * 10) / 10);
    json["gpus"] = Json::array();
    std::ranges::for_each(state.gpus, [&](const EntitySummary& gpu) { json["gpus"].push_back(to_json(gpu)); });
  }
  return compact_json(json);
}

Result<Record> read_record(std::string_view text) {
  constexpr double kYear5000 = 1e11;
  try {
    const Json json = parse_shallow_json(text);
    if (json.value("schema", 0) != 1) {
      return fail("it has schema {}, and this release reads schema 1", json.value("schema", 0));
    }
    Record record{json.at("kind") == "job", {json.at("name"), json.at("time_ms").get<double>() / 1000}};
    NodeState& state = record.state;
    if (state.time < 0 || state.time >= kYear5000) {
      return fail("its time is impossible");
    }
    const auto* origin = std::ranges::find(Origin::kKindNames, json.value("origin", "live"));
    state.origin = static_cast<Origin::Kind>(std::min<ptrdiff_t>(origin - Origin::kKindNames.begin(), 2));
    state.problem = json.value("unreachable", "");
    state.utilization = json.value("utilization", kUnknown);
    record.is_last = json.value("last", false);
    record.lost_share = std::clamp(json.value("lost_share", 0.0), 0.0, 1.0);
    std::ranges::transform(json.at("findings"), std::back_inserter(state.findings), read_finding);
    for (const Json& gpu : json.value("gpus", Json::array())) {
      state.gpus.push_back(read_gpu(gpu, state.name));
    }
    return record;
  } catch (const Json::exception& /*error*/) {
    return fail("it is not a record of findings");
  }
}

}  // namespace gpusleuth::fleet
