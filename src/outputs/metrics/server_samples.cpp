#include "outputs/metrics/server_samples.hpp"

namespace gpusleuth {

void add_known_sample(Samples& samples, Metric metric, double value, std::vector<std::string> labels) {
  constexpr double kPrecision = 1e8;
  if (std::isfinite(value)) {
    samples.push_back({metric, std::round(value * kPrecision) / kPrecision, std::move(labels)});
  }
}

void add_server_samples(const ServerLog& server, Samples& samples) {
  const std::string& name = server.name;
  const ServerFigures& figures = server.figures;
  std::string_view kind;
  if (server.kind) {
    kind = name_of(*server.kind);
  }
  add(samples, Metric::server_info, 1, name, kind, server.model, server.workload);
  // Before its first answer, a server is neither up nor down.
  if (!server.problem.empty() || server.has_answered) {
    add(samples, Metric::server_up, server.problem.empty() ? 1 : 0, name);
  }
  add_known_sample(samples, Metric::server_requests, figures.running, {name, "running"});
  add_known_sample(samples, Metric::server_requests, figures.waiting, {name, "waiting"});
  add_known_sample(samples, Metric::server_kv_cache, figures.kv_used, {name});
  add_known_sample(samples, Metric::server_token_rate, figures.generated_per_second, {name, "generated"});
  add_known_sample(samples, Metric::server_token_rate, figures.prompt_per_second, {name, "prompt"});
  for (const auto& [until, latency] :
       {std::pair("first_token", figures.first_token), {"next_token", figures.next_token}}) {
    add_known_sample(samples, Metric::server_latency, latency.mean, {name, until, "mean"});
    add_known_sample(samples, Metric::server_latency, latency.median, {name, until, "p50"});
    add_known_sample(samples, Metric::server_latency, latency.p95, {name, until, "p95"});
  }
  add_known_sample(samples, Metric::server_token_cost, figures.dollars_per_million, {name});
  add_known_sample(samples, Metric::server_token_energy, figures.joules_per_million, {name});
}

}  // namespace gpusleuth
