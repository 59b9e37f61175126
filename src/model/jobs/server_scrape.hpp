#pragma once

// One answer of an inference server's /metrics, under our names. Counters run from the server's start.

#include "model/jobs/server_log.hpp"

namespace gpusleuth {

// A Prometheus histogram of times in seconds.
struct LatencyHistogram {
  std::map<double, double> counts;  // by upper bound; each count includes those of the lower bounds
  double count = 0;
  double sum = 0;

  // Adds `factor` times the other's counts. A factor of -1 gives what was counted since an earlier scrape.
  void add(const LatencyHistogram& other, double factor = 1);

  // The mean, median and 95th percentile, which are kUnknown if nothing was counted. Percentiles are interpolated
  // within a bucket, as Prometheus does.
  [[nodiscard]] Latency sum_up() const;
};

// The series of one engine. Those that the server does not export are kUnknown.
struct EngineScrape {
  double running = kUnknown;
  double waiting = kUnknown;
  double deferred = kUnknown;  // those of the waiting that do not wait for room
  double kv_used = kUnknown;
  double preemptions = kUnknown;
  double generated_tokens = kUnknown;
  double prompt_tokens = kUnknown;

  // Its gauges as a reading, whose evidence names `source` and quotes them.
  [[nodiscard]] ServerReading to_reading(std::string source) const;
};

struct ServerScrape {
  std::optional<ServerKind> kind;  // absent if no series was a server's
  std::string model;
  ServerSettings settings;
  std::map<std::string, EngineScrape> engines;
  double prompt_tokens = kUnknown;
  double finished_tokens = kUnknown;  // generated, and counted only once their request has ended
  double finished_requests = kUnknown;
  LatencyHistogram first_token;
  LatencyHistogram next_token;
  LatencyHistogram next_token_by_old_name;

  // Adds up one member over all engines. Gives kUnknown if no engine has it.
  [[nodiscard]] double sum(double EngineScrape::* part) const;

  // These two use the exact series if the server has it, and else the nearest substitute.
  [[nodiscard]] double generated_tokens() const;
  [[nodiscard]] const LatencyHistogram& between_tokens() const;

  // The requests and the KV cache; the rest is unknown.
  [[nodiscard]] ServerFigures present_figures() const;
};

}  // namespace gpusleuth
