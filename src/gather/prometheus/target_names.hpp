#pragma once

#include <map>
#include <set>

#include "formats/metrics/prometheus_text.hpp"

namespace gpusleuth::gather {

// Says which node a series of Prometheus is of. Each exporter names it in its own way, or not at all.
class TargetNames {
 public:
  explicit TargetNames(std::string host_label) : host_label_(std::move(host_label)) {}

  // Of a GPU's series. It learns the node's other names.
  std::string of_gpu(const SeriesLabels& labels);

  // From node_uname_info.
  void learn_own_name(const SeriesLabels& labels);

  // Empty unless it is a node of which a GPU was seen.
  [[nodiscard]] std::string of_other(const SeriesLabels& labels) const;

  // Whether it is a target of a scrape job that has GPUs.
  [[nodiscard]] bool is_gpu_target(const SeriesLabels& labels) const {
    return gpu_jobs_.contains(labels.first_of("job"));
  }

  // Of such a target, whether or not it has ever answered.
  [[nodiscard]] std::string of_target(const SeriesLabels& labels) const;

 private:
  [[nodiscard]] std::string name_in(const SeriesLabels& labels) const;

  std::string host_label_;
  std::set<std::string> gpu_jobs_;
  std::map<std::string, std::string> instances_;
  std::map<std::string, std::string> aliases_;    // one that two nodes share leads to none
  std::map<std::string, std::string> own_names_;  // by instance
};

}  // namespace gpusleuth::gather
