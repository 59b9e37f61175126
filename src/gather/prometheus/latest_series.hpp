#pragma once

#include "gather/agent_series.hpp"
#include "gather/prometheus/prometheus_range.hpp"

namespace gpusleuth::gather {

// What Prometheus has of one node at one moment, beside its readings.
struct LatestSeries {
  AgentSeries agent;
  std::string instance;        // the address under which its agent is scraped
  std::set<std::string> gpus;  // by index
};

// Asks for each host's GPUs and findings at the Unix time `time`. The range must have been started.
Result<std::map<std::string, LatestSeries>> read_latest_series(PrometheusRange& range, double time);

}  // namespace gpusleuth::gather
