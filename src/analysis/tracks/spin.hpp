#pragma once

// Tells a GPU that only waits for a peer from one that works. Both show full utilisation.

#include <cmath>
#include <string_view>

#include "analysis/causes/measures.hpp"

namespace gpusleuth::analysis {

inline double memory_activity(const GpuValues& values) {
  if (values.has(Signal::dram_active)) {
    return values[Signal::dram_active];
  }
  return values[Signal::memory_util] / 100;
}

// What a GPU has shown since its job began.
struct GpuPast {
  double peak_power = kUnknown;
  bool has_used_memory = false;

  void add(const GpuValues& values) {
    peak_power = std::fmax(peak_power, values[Signal::power]);
    has_used_memory = has_used_memory || memory_activity(values) >= 0.05;
  }
};

// A collective that waits for a peer keeps one small kernel running.
bool looks_like_spin(const GpuValues& values, const GpuPast& past, std::string_view model);

}  // namespace gpusleuth::analysis
