#pragma once

// The series of a scrape that are not DCGM fields. metrics.inc declares them.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "model/readings/metric_type.hpp"

namespace gpusleuth {

enum class Metric : uint8_t {
#define METRIC(enumerator, ...) enumerator,
#include "model/readings/metrics.inc"
#undef METRIC
};

// One row of metrics.inc.
struct MetricInfo {
  Metric metric;
  std::string_view name;
  MetricType type;
  std::string_view labels;  // separated by commas
  std::string_view help;

  // dcgm-exporter's own series appear only where a counters file lists them.
  [[nodiscard]] constexpr bool on_request() const { return name.starts_with("DCGM_"); }

  [[nodiscard]] constexpr bool is_of_fleet() const { return name.starts_with("gpusleuth_fleet_"); }
};

inline constexpr auto kMetrics = std::to_array<MetricInfo>({
#define METRIC(enumerator, name, type, labels, help) {Metric::enumerator, name, MetricType::type, labels, help},
#include "model/readings/metrics.inc"
#undef METRIC
});

constexpr const MetricInfo& info(Metric metric) { return kMetrics[static_cast<size_t>(metric)]; }

// One value of one series.
struct Sample {
  Metric metric{};
  double value = 0;
  std::vector<std::string> labels;   // values, in the order that the metric declares
  std::optional<TimePoint> read_at;  // a source that is read less often gives the same sample to several frames
};

using Samples = std::vector<Sample>;

// Appends a sample with these label values. It adds nothing for an absent value.
template <class... Labels>
void add(Samples& samples, Metric metric, std::optional<double> value, Labels&&... labels) {
  if (value) {
    Sample& sample = samples.emplace_back(Sample{metric, *value, {}});
    sample.labels.reserve(sizeof...(labels));
    (sample.labels.emplace_back(std::forward<Labels>(labels)), ...);
  }
}

inline std::optional<double> scaled(std::optional<double> value, double factor) {
  if (!value) {
    return std::nullopt;
  }
  return *value * factor;
}

// For units below one, where multiplying by 0.001 would print as 0.30000000000000004.
inline std::optional<double> divided(std::optional<double> value, double divisor) {
  if (!value) {
    return std::nullopt;
  }
  return *value / divisor;
}

}  // namespace gpusleuth
