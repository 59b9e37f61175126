#pragma once

#include <deque>

#include "fleet/exporter_points.hpp"
#include "gather/prometheus/prometheus_api.hpp"
#include "gather/prometheus/target_names.hpp"
#include "intake/series_source.hpp"

namespace gpusleuth::gather {

struct PrometheusSettings {
  Url url;
  HttpSettings http;
  double since = 0;
  double until = 0;
  std::optional<double> step;
  std::string matchers;  // PromQL's, without braces
  std::string host_label;
  fleet::ChosenLabels labels;
  std::string only_host;
  std::string only_job;
  std::function<void(double)> on_progress;
};

// A span of Prometheus's series as points, step by step. It asks for a page at a time, as large as the server allows.
class PrometheusRange {
 public:
  explicit PrometheusRange(PrometheusSettings settings);

  // Finds out what there is, and goes to the start. It fails where there are no series of GPUs.
  Status start(std::optional<double> until = {});

  // For a fleet that is watched.
  Status extend(double until);

  // Gives the points of one step. Returns false at the end.
  Result<bool> read_step(const PointSink& sink);

  [[nodiscard]] double progress() const;
  [[nodiscard]] double until() const { return settings_.until; }
  [[nodiscard]] double step() const { return step_; }
  [[nodiscard]] const std::set<std::string>& names() const { return names_; }
  [[nodiscard]] std::string selector(std::string_view name) const;

  // The step, what is missing, and the server's warnings.
  std::vector<std::string> notes();

  PrometheusApi api;
  TargetNames targets;

 private:
  struct Column {
    std::optional<fleet::ExporterPoints::Binding> of_gpu;
    Point* other = nullptr;
    Signal signal{};
    std::vector<double> values;  // for each step of the page
  };

  Status find_names(double since);
  Status narrow_down();
  Status refuse_namesakes();
  Status read_page();
  Status fetch_page(size_t steps);
  Result<size_t> fetch_gpus(const std::string& name, size_t steps);
  Result<size_t> fetch_hosts(Signal signal, const std::string& promql, size_t steps);
  Result<PrometheusReply> ask(const std::string& promql, size_t steps);
  [[nodiscard]] std::vector<double> spread(const PrometheusReply::Series& series, size_t steps) const;

  PrometheusSettings settings_;
  double step_;
  std::set<std::string> names_;
  std::string matchers_;
  std::set<std::string> only_hosts_;
  bool has_hosts_ = false;

  double page_start_ = 0;
  size_t page_steps_ = 0;
  size_t next_step_ = 0;
  size_t wanted_steps_ = 0;
  size_t most_steps_ = 0;
  fleet::ExporterPoints gpus_;
  std::map<std::tuple<std::string, EntityKind, std::string>, Point> others_;
  std::deque<Column> columns_;
};

// The same for `analyze`.
std::unique_ptr<SeriesSource> open_prometheus(PrometheusSettings settings);

}  // namespace gpusleuth::gather
