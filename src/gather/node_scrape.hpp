#pragma once

#include "fleet/observations.hpp"
#include "formats/prometheus_text.hpp"

namespace gpusleuth::gather {

// What one node's latest series say of its health, whether it was asked itself or through Prometheus.
class NodeScrape {
 public:
  static bool wants(std::string_view name);

  void take(std::string_view name, const SeriesLabels& labels, double value);

  // Replaces the node's facts and its agent's findings.
  void enter(const std::string& host, const std::string& source, fleet::Observations& seen) const;

 private:
  std::string text_;
  bool is_judged_ = false;
  Origin::Kind origin_ = Origin::Kind::live;
  std::vector<std::pair<SeriesLabels, std::string>> findings_;  // each with its line
};

}  // namespace gpusleuth::gather
