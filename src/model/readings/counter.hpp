#pragma once

// The names under which a scrape shows the GPU's fields, as dcgm-exporter's counters files choose them.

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

// Reads a list such as "classic,4.9". The result is sorted and has no repeats. Fails for an unknown name.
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

  // Converts a reading from the field's classic unit to this name's.
  [[nodiscard]] double convert(double reading) const {
    const double value = reading * multiplier / divisor;
    if (whole) {
      return std::trunc(value);
    }
    return value;
  }

  bool operator==(const Counter&) const = default;
};

// Looks a name up among every dialect's names, DCGM's aliases and the lower-case names of dcgm-exporter 1.x.
std::optional<Counter> counter_named(std::string_view name);

// Like counter_named(), for a name that a user wrote. The result is empty for a DCGM field that we do not read. A name
// that DCGM lacks too is an error, with a guess at what was meant.
Result<std::optional<Counter>> find_counter(std::string_view name);

// Returns the field under the name and in the unit that the dialect gives it.
Counter counter_for(Field field, Dialect dialect);

// Returns what is exported without a counters file.
std::vector<Counter> default_counters(std::span<const Dialect> dialects);

// Reads a list such as "memory,utilization,temperature". It may also hold "all", "default", field ids and names. Fails
// for anything else.
Result<std::vector<Counter>> counters_for_topics(std::string_view list, std::span<const Dialect> dialects);

// Adds each counter again under its name in each dialect, so that old and new dashboards both work during a migration.
void add_dialect_names(std::vector<Counter>& counters, std::span<const Dialect> dialects);

// Returns the topics that counters_for_topics() knows beside "all" and "default", sorted.
std::vector<std::string_view> topic_names();

}  // namespace gpusleuth
