#include "outputs/reports/server_report.hpp"

#include "base/text.hpp"
#include "model/findings/job_verdict.hpp"
#include "model/jobs/server_log.hpp"
#include "model/reports/json_keys.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::ordered_json;

SharedList<ServerLog> servers_of(const Report& report) {
  SharedList<ServerLog> servers;
  for (const HostReport& host : report.hosts) {
    std::ranges::copy(host.facts.jobs.server_logs, std::back_inserter(servers));
  }
  return servers;
}

void put_latency(Json& json, const char* key, const Latency& latency) {
  if (is_known(latency.mean)) {
    put(json[key], "mean", latency.mean);
    put(json[key], "p50", latency.median);
    put(json[key], "p95", latency.p95);
  }
}

Json server_json(const ServerLog& server) {
  constexpr std::array kOrigins{"live", "log", "scrape"};
  const ServerFigures& figures = server.figures;
  Json json{{"name", server.name}, {"origin", kOrigins.at(static_cast<size_t>(server.origin))}};
  if (server.kind) {
    json["kind"] = name_of(*server.kind);
  }
  put(json, "model", server.model);
  put(json, "workload", server.workload);
  put(json, "gpus", server.gpus);
  put(json, "problem", server.problem);
  put(json, "running", figures.running);
  put(json, "waiting", figures.waiting);
  put(json, "kv_cache_used", figures.kv_used);
  put(json, "generated_tokens_per_second", figures.generated_per_second);
  put(json, "prompt_tokens_per_second", figures.prompt_per_second);
  put_latency(json, "first_token_seconds", figures.first_token);
  put_latency(json, "next_token_seconds", figures.next_token);
  put(json, "dollars_per_million_tokens", figures.dollars_per_million);
  put(json, "joules_per_million_tokens", figures.joules_per_million);
  return json;
}

}  // namespace

Json servers_tree(const Report& report) {
  Json json = Json::array();
  for (const auto& server : servers_of(report)) {
    json.push_back(server_json(*server));
  }
  return json;
}

std::vector<std::string> describe_servers(const Report& report) {
  constexpr size_t kMostDescribed = 8;
  const SharedList<ServerLog> servers = servers_of(report);
  std::vector<std::string> sentences;
  for (const auto& server : servers) {
    const std::string figures = describe_figures(server->figures);
    const std::optional<ServerKind> kind = server->kind;
    if (kind && !figures.empty() && sentences.size() < kMostDescribed) {
      std::string title(title_of(*kind));
      if (servers.size() > 1) {
        title += " in " + server->name;
      }
      if (server->origin == ServerLog::Origin::log) {
        title += ", on average while it worked";
      }
      sentences.push_back(fmt::format("{}: {}.", title, figures));
    }
  }
  return sentences;
}

std::string headline_on_servers(const Report& report) {
  if (!has_only_job_inputs(report) || servers_of(report).empty() ||
      std::ranges::any_of(report.inputs, &Input::is_incomplete)) {
    return "";
  }
  if (report.verdict == Verdict::healthy) {
    return "the inference server keeps up with its requests";
  }
  if (report.findings.empty() || report.findings.front().subject.kind != kServerSubject) {
    return "";
  }
  const Finding& first = report.findings.front();
  if (first.severity == Severity::info) {
    return "there is a hint of trouble in the inference server, but no proof";
  }
  switch (first.id) {
    case FindingId::serving_kv_pressure:
      return "the inference server is short of KV cache";
    case FindingId::serving_overloaded:
      return "the inference server gets more requests than it serves";
    case FindingId::serving_kv_leak:
      return "the inference server leaks KV cache";
    default:
      return "the inference server stands still";
  }
}

}  // namespace gpusleuth
