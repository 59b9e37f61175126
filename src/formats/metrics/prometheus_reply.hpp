#pragma once

#include "base/error.hpp"
#include "formats/metrics/prometheus_text.hpp"

namespace gpusleuth {

// An answer of Prometheus's HTTP API.
struct PrometheusReply {
  struct Series {
    SeriesLabels labels;
    std::vector<std::pair<double, double>> samples;  // time and value; those that are no finite number are left out
  };

  std::string error;  // where its status says so
  std::vector<std::string> warnings;
  std::vector<Series> series;
  std::vector<std::string> names;  // of a label's values
};

Result<PrometheusReply> parse_prometheus_reply(std::string_view json);

}  // namespace gpusleuth
