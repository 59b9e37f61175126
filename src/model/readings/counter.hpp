#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "model/hardware/gpu.hpp"

namespace gpusleuth {

// The three generations of dcgm-exporter's output.
enum class Dialect : uint8_t { classic, v4_8_3, v4_9 };

Result<std::vector<Dialect>> parse_dialects(std::string_view list);

// One row of a counters file: a name in a scrape, and where its values come from.
struct Counter {
  std::string name;
  std::variant<Field, Attribute, Metric> source;
  MetricType type = MetricType::gauge;
  std::string help;
  double multiplier = 1;  // from the field's classic unit to this name's
  double divisor = 1;
  bool whole = false;  // cut to a whole number, as DCGM does

  [[nodiscard]] double convert(double reading) const {
    const double value = reading * multiplier / divisor;
    if (whole) {
      return std::trunc(value);
    }
    return value;
  }

  bool operator==(const Counter&) const = default;
};

// Knows every dialect's names, DCGM's aliases and the lower-case names of dcgm-exporter 1.x.
std::optional<Counter> counter_named(std::string_view name);

// Fails, with a guess at what was meant, for a name that DCGM lacks too. Gives nothing for one that only we lack.
Result<std::optional<Counter>> find_counter(std::string_view name);

Counter counter_for(Field field, Dialect dialect);

std::vector<Counter> default_counters(std::span<const Dialect> dialects);

// For a list such as "memory,utilization,temperature". It may also hold "all", "default", field ids and names.
Result<std::vector<Counter>> counters_for_topics(std::string_view list, std::span<const Dialect> dialects);

// Adds each row's name in each dialect, for a migration.
void add_twins(std::vector<Counter>& counters, std::span<const Dialect> dialects);

// What counters_for_topics() knows beside "all" and "default".
std::vector<std::string_view> topic_names();

}  // namespace gpusleuth
