#pragma once

#include "formats/metrics/prometheus_text.hpp"
#include "model/findings/agent_report.hpp"
#include "model/reports/node_view.hpp"

namespace gpusleuth::gather {

// What one agent's series say of its findings, whether it was asked itself or through Prometheus.
class AgentSeries {
 public:
  static bool wants(std::string_view name);

  // `source` is what the evidence cites.
  void add(std::string_view name, const SeriesLabels& labels, double value, const std::string& source);

  // Nothing for an exporter that is not ours, and for an agent that does not judge just now.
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
