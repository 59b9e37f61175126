#pragma once

// The series of dcgm-exporter, in any dialect, and of our own agent, as points.

#include <map>
#include <set>

#include "formats/metrics/prometheus_text.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth::fleet {

// Returns whether a metric of this name contributes a value or a description to a GPU's points.
bool is_of_gpu_points(std::string_view name);

// Returns the node that a series' labels name. It is empty if they name none, as when an exporter reports the name of
// its own pod or container.
std::string host_named_by(const SeriesLabels& labels);

// The labels of the GPUs' series that the user has given a meaning.
struct ChosenLabels {
  std::string job;                       // the label that names a job across nodes; empty for none
  std::vector<std::string> cost_labels;  // the labels to bill by, as the names of their traits
};

// Turns Prometheus series into one point for each GPU and time step. Call bind() once for each series. Then, for each
// step, call put() with each series' value, and flush(). It is not thread-safe.
class ExporterPoints {
  using Traits = std::map<std::string, std::string>;

  struct Holder {
    std::string workload;
    std::string job;
    Traits billed_to;
    auto operator<=>(const Holder&) const = default;
  };

  struct Gpu {
    Entity base;
    std::set<Holder> known_holders;
    // What put() has collected since the last flush().
    Values values;
    std::optional<unsigned> counted_xid;  // the gravest that a counter of Xids shows, or 0
    std::vector<const Holder*> holders;
    std::vector<const Traits*> traits;

    // The entity of the last point. It is reused while the holders and traits stay the same.
    EntityPointer last;
    std::vector<const Holder*> last_holders;
    std::vector<const Traits*> last_traits;
  };

 public:
  // Says which GPU and signal one series feeds. It points into this object and is pointed to by it, so it must not move
  // after put(), and is invalid after forget_series().
  struct Binding {
    Gpu* gpu = nullptr;
    std::optional<Signal> signal;
    double factor = 1;         // converts the series' unit to the signal's
    bool is_fallback = false;  // the value counts only if no other series gives this signal
    const Holder* holder = nullptr;
    Traits traits;
    std::optional<unsigned> xid;  // the Xid that the series counts, if it is such a counter
  };

  explicit ExporterPoints(ChosenLabels chosen = {}) : chosen_(std::move(chosen)) {}

  // Returns nothing for a series that says nothing about a GPU.
  std::optional<Binding> bind(std::string_view name, const SeriesLabels& labels, const std::string& host);
  static void put(const Binding& binding, double value);

  // Sends `sink` a point at `time` (Unix seconds) for each GPU that has had a value since the last call.
  void flush(double time, const PointSink& sink);

  void forget_series();

  // Returns an entity in which only the job that the series names is filled in.
  [[nodiscard]] Entity holder_of(const SeriesLabels& labels) const;

 private:
  [[nodiscard]] Holder read_holder(const SeriesLabels& labels) const;
  static EntityPointer entity_of(Gpu& gpu);

  ChosenLabels chosen_;
  std::map<std::pair<std::string, std::string>, Gpu> gpus_;  // by host and name
};

}  // namespace gpusleuth::fleet
