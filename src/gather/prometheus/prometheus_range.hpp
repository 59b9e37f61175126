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
  double since = 0;  // Unix seconds
  double until = 0;
  std::optional<double> step;  // seconds; by default from 15 to 300, by the length of the span
  std::string matchers;        // PromQL's, without braces
  std::string host_label;      // the label that names a node; empty for the usual ones
  fleet::ChosenLabels labels;
  std::string only_host;                    // empty for all
  std::string only_job;                     // empty for all
  std::function<void(double)> on_progress;  // gets the fraction that is done, after each page
};

// Reads a span of Prometheus's series as points, step by step. It fetches many steps at a time, in pages as large as
// the server allows. It is not thread-safe.
class PrometheusRange {
 public:
  explicit PrometheusRange(PrometheusSettings settings);

  // Finds out which metrics the server has, and goes to the start of the span. With `until`, the span is first shifted
  // to end then. It fails if there are no series of GPUs, or two nodes have one name.
  Status start(std::optional<double> until = {});

  // Moves the end of the span on, for a fleet that is watched. At most the last hour is caught up.
  Status extend(double until);

  // Gives the points of one step. Returns false at the end.
  Result<bool> read_step(const PointSink& sink);

  [[nodiscard]] double progress() const;
  [[nodiscard]] double until() const { return settings_.until; }
  [[nodiscard]] double step() const { return step_; }
  [[nodiscard]] const std::set<std::string>& names() const { return names_; }
  // The PromQL that selects a metric's series under the user's matchers.
  [[nodiscard]] std::string selector(std::string_view name) const;

  // Notes for the report: a coarse step, missing series of hosts, and the server's warnings since the last call.
  std::vector<std::string> notes();

  PrometheusApi api;
  TargetNames targets;

 private:
  // One series of the present page. It feeds either a GPU, or a signal of a host or disk.
  struct Column {
    std::optional<fleet::ExporterPoints::Binding> of_gpu;
    Point* other = nullptr;
    Signal signal{};
    std::vector<double> values;  // for each step of the page
  };

  Status find_names(double since);
  Status narrow_down();
  Status refuse_duplicate_names();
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

// Offers such a span as an input of `analyze`.
std::unique_ptr<SeriesSource> open_prometheus(PrometheusSettings settings);

}  // namespace gpusleuth::gather
