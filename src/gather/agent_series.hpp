#pragma once

#include "formats/metrics/prometheus_text.hpp"
#include "model/findings/agent_report.hpp"
#include "model/reports/node_view.hpp"

namespace gpusleuth::gather {

// Collects what one agent's series say about its findings, whether they come from its scrape or from Prometheus.
class AgentSeries {
 public:
  // Returns whether add() has a use for the series of this name.
  static bool wants(std::string_view name);

  // Adds one series that wants() accepts. The findings' evidence cites `source`.
  void add(std::string_view name, const SeriesLabels& labels, double value, const std::string& source);

  // Returns nothing for an exporter that is not ours, and for an agent that has no verdict at the moment.
  [[nodiscard]] std::optional<AgentReport> report() const;

  [[nodiscard]] bool has_alarms() const;
  [[nodiscard]] bool has_released_gpus() const { return has_released_gpus_; }
  [[nodiscard]] Origin::Kind origin() const { return origin_; }

 private:
  bool is_judged_ = false;
  bool has_released_gpus_ = false;
  Origin::Kind origin_ = Origin::Kind::live;
  std::vector<Finding> findings_;
};

}  // namespace gpusleuth::gather
