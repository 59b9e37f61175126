#pragma once

#include <cstdint>
#include <string_view>

namespace gpusleuth {

// The types of a counters file. A `label` is no series of its own, but a label on all series of its GPU.
enum class MetricType : uint8_t { gauge, counter, label };

constexpr std::string_view name_of(MetricType type) {
  switch (type) {
    case MetricType::gauge:
      return "gauge";
    case MetricType::counter:
      return "counter";
    case MetricType::label:
      break;
  }
  return "label";
}

}  // namespace gpusleuth
