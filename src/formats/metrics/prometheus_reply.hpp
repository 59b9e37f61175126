#pragma once

#include "base/error.hpp"
#include "formats/metrics/prometheus_text.hpp"

namespace gpusleuth {

// A reply of Prometheus's HTTP API: to a query, or to a request for series or for a label's values.
struct PrometheusReply {
  struct Series {
    SeriesLabels labels;
    std::vector<std::pair<double, double>> samples;  // Unix seconds and value; values that are not finite are left out
  };

  std::string error;  // empty unless Prometheus reports an error
  std::vector<std::string> warnings;
  std::vector<Series> series;
  std::vector<std::string> names;  // the values of a label, if those were asked for
};

// It fails for text that is not such a reply. An error that Prometheus reports is returned in `error` instead.
Result<PrometheusReply> parse_prometheus_reply(std::string_view json);

}  // namespace gpusleuth
