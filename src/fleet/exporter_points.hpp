#pragma once

// The series of dcgm-exporter, in any dialect, and of our own agent, as points.

#include <map>
#include <set>

#include "formats/metrics/prometheus_text.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth::fleet {

// Whether a metric has anything to give to a GPU's points.
bool is_of_gpu_points(std::string_view name);

// Empty where the labels name no node, as when an exporter gives its own pod's name.
std::string host_named_by(const SeriesLabels& labels);

// The labels of the GPUs' series that the user has given a meaning.
struct ChosenLabels {
  std::string job;                   // names a job across nodes, if it is not empty
  std::vector<std::string> of_cost;  // as traits
};

class ExporterPoints {
  using Traits = std::map<std::string, std::string>;

  struct Tenant {
    std::string workload;
    std::string job;
    Traits billed_to;
    auto operator<=>(const Tenant&) const = default;
  };

  struct Gpu {
    Entity base;
    std::set<Tenant> tenants;
    // Of the step in the making.
    Values values;
    std::optional<unsigned> counted_xid;  // the gravest that a counter of Xids shows, or 0
    std::vector<const Tenant*> holders;
    std::vector<const Traits*> traits;

    EntityPointer last;
    std::vector<const Tenant*> last_holders;
    std::vector<const Traits*> last_traits;
  };

 public:
  // Where one series goes. It must stay in its place until forget_series(), and is of no use after that.
  struct Binding {
    Gpu* gpu = nullptr;
    std::optional<Signal> signal;
    double factor = 1;
    bool stands_in = false;
    const Tenant* tenant = nullptr;
    Traits traits;
    std::optional<unsigned> xid;  // that the series counts
  };

  explicit ExporterPoints(ChosenLabels chosen = {}) : chosen_(std::move(chosen)) {}

  std::optional<Binding> bind(std::string_view name, const SeriesLabels& labels, const std::string& host);
  static void put(const Binding& binding, double value);

  // Gives a point for each GPU that has had a value since the last call.
  void flush(double time, const PointSink& sink);

  void forget_series();

  // An entity with only the job that the series names.
  [[nodiscard]] Entity holder_of(const SeriesLabels& labels) const;

 private:
  [[nodiscard]] Tenant tenant_of(const SeriesLabels& labels) const;
  static EntityPointer entity_of(Gpu& gpu);

  ChosenLabels chosen_;
  std::map<std::pair<std::string, std::string>, Gpu> gpus_;  // by host and name
};

}  // namespace gpusleuth::fleet
