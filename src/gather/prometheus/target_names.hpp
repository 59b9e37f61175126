#pragma once

#include <map>
#include <set>

#include "formats/metrics/prometheus_text.hpp"

namespace gpusleuth::gather {

// Works out which node a series of Prometheus belongs to. Each exporter names the node in its own way, or not at all.
class TargetNames {
 public:
  explicit TargetNames(std::string host_label) : host_label_(std::move(host_label)) {}

  // Returns the node of a GPU's series, and remembers that node's other names for of_other().
  std::string of_gpu(const SeriesLabels& labels);

  // Remembers the name that a series of node_uname_info gives to its target.
  void learn_own_name(const SeriesLabels& labels);

  // Returns the node of any other series. It is empty unless of_gpu() has seen that node.
  [[nodiscard]] std::string of_other(const SeriesLabels& labels) const;

  // Returns whether the target belongs to a scrape job in which GPUs were seen.
  [[nodiscard]] bool is_gpu_target(const SeriesLabels& labels) const {
    return gpu_jobs_.contains(labels.first_of("job"));
  }

  // Returns the node of such a target, even if the target has never answered.
  [[nodiscard]] std::string of_target(const SeriesLabels& labels) const;

 private:
  [[nodiscard]] std::string name_in(const SeriesLabels& labels) const;

  std::string host_label_;
  std::set<std::string> gpu_jobs_;
  std::map<std::string, std::string> instances_;  // the node of each target that has GPUs
  std::map<std::string, std::string> aliases_;    // the node of each other name; empty if two nodes share it
  std::map<std::string, std::string> own_names_;  // by instance
};

}  // namespace gpusleuth::gather
