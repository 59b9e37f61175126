#pragma once

// The numeric readings of a GPU. fields.inc declares them.

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "model/readings/metric_type.hpp"

namespace gpusleuth {

inline constexpr double kBytesPerMib = 1024.0 * 1024.0;

enum class Field : uint8_t {
#define FIELD(enumerator, ...) enumerator,
#include "model/readings/fields.inc"
#undef FIELD
};

// One row of fields.inc.
struct FieldInfo {
  enum Traits : uint8_t {
    kNone = 0,
    kDefault = 1,      // exported without a counters file
    kAmd = 2,          // amdgpu has a source for it
    kFraction = 4,     // DCGM holds it as a real number, not a whole one
    kPerInstance = 8,  // a MIG instance has its own value, and never shows its parent's
    kMean = 16,        // a rate or share that DCGM takes over the whole collect interval
    kProfiled = kFraction | kPerInstance | kMean,
  };

  Field field;
  int id;  // DCGM's
  std::string_view name;
  MetricType type;
  std::string_view unit;
  std::string_view topic;  // such as "memory", by which users select fields
  unsigned traits;         // bits of Traits
  std::string_view help;

  [[nodiscard]] constexpr bool is(Traits trait) const { return (traits & trait) == trait; }
};

inline constexpr auto kFields = [] {
  using enum FieldInfo::Traits;
  return std::to_array<FieldInfo>({
#define FIELD(enumerator, id, name, type, unit, topic, traits, help) \
  {Field::enumerator, id, name, MetricType::type, unit, #topic, traits, help},
#include "model/readings/fields.inc"
#undef FIELD
  });
}();

constexpr const FieldInfo& info(Field field) { return kFields[static_cast<size_t>(field)]; }

// One value or none for each field. A reading that could not be taken is absent, never zero.
class Readings {
 public:
  Readings() { values_.fill(kAbsent); }

  [[nodiscard]] bool has(Field field) const { return !std::isnan(values_[static_cast<size_t>(field)]); }

  [[nodiscard]] std::optional<double> get(Field field) const {
    if (!has(field)) {
      return std::nullopt;
    }
    return values_[static_cast<size_t>(field)];
  }

  // Stores the value times `factor`. An absent or infinite value makes the field absent.
  void set(Field field, std::optional<double> value, double factor = 1) {
    double& stored = values_[static_cast<size_t>(field)];
    stored = kAbsent;
    if (value && std::isfinite(*value)) {
      stored = *value * factor;
    }
  }

  // Whether there is a reading that only a working GPU can give.
  [[nodiscard]] bool has_sensor_readings() const {
    return has(Field::gpu_temp) || has(Field::power) || has(Field::sm_clock) || has(Field::gpu_util);
  }

  // Copies from `other` the fields that are absent here.
  void fill_from(const Readings& other) {
    for (size_t i = 0; i < values_.size(); ++i) {
      if (std::isnan(values_[i])) {
        values_[i] = other.values_[i];
      }
    }
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(values_);
  }

 private:
  static constexpr double kAbsent = std::numeric_limits<double>::quiet_NaN();
  std::array<double, kFields.size()> values_;
};

// Sets the four memory fields and the share in use, all from bytes.
inline void set_memory(Readings& readings, double total, double used, double free, std::optional<double> reserved) {
  readings.set(Field::fb_total, total / kBytesPerMib);
  readings.set(Field::fb_used, used / kBytesPerMib);
  readings.set(Field::fb_free, free / kBytesPerMib);
  readings.set(Field::fb_reserved, reserved, 1 / kBytesPerMib);
  if (const double usable = total - reserved.value_or(0); usable > 0) {
    readings.set(Field::fb_used_ratio, used / usable);
  }
}

// Sets the three fields of NVLink or xGMI traffic, from bytes a second.
inline void set_link_traffic(Readings& readings, std::optional<double> sent, std::optional<double> received) {
  readings.set(Field::nvlink_tx_bytes, sent);
  readings.set(Field::nvlink_rx_bytes, received);
  if (sent && received) {
    readings.set(Field::nvlink_bandwidth, (*sent + *received) / 1024 / 1000);
  }
}

// The bits of Field::clock_events, lowest first, under dcgm-exporter's names.
inline constexpr std::array<std::string_view, 9> kClockEventNames{"gpu_idle",    "clocks_setting", "power_cap",
                                                                  "hw_slowdown", "sync_boost",     "sw_thermal",
                                                                  "hw_thermal",  "hw_power_brake", "display_clocks"};
inline constexpr unsigned kThermalClockEvents = (1U << 5U) | (1U << 6U);
inline constexpr unsigned kPowerBrakeClockEvent = 1U << 7U;

// Returns the bits of Field::clock_events that have a name, or 0 where there is no reading.
inline unsigned clock_event_mask(const Readings& readings) {
  return static_cast<unsigned>(std::fmod(readings.get(Field::clock_events).value_or(0), 1U << kClockEventNames.size()));
}

}  // namespace gpusleuth
