#pragma once

// Tells a GPU that only waits for a peer from one that works. Both show full utilisation.

#include <cmath>
#include <string_view>

#include "analysis/causes/measures.hpp"

namespace gpusleuth::analysis {

// Returns how busy the GPU's memory is, from 0 to 1, by the better of the two fields that it has.
inline double memory_activity(const GpuValues& values) {
  if (values.has(Signal::dram_active)) {
    return values[Signal::dram_active];
  }
  return values[Signal::memory_util] / 100;
}

// What a GPU has shown since its job began.
struct GpuHistory {
  double peak_power = kUnknown;  // in watts
  bool has_used_memory = false;

  void add(const GpuValues& values) {
    peak_power = std::fmax(peak_power, values[Signal::power]);
    has_used_memory = has_used_memory || memory_activity(values) >= 0.05;
  }
};

// Whether the GPU looks as it does in a collective that waits for a peer: one small kernel runs all the time, with no
// memory traffic and little power.
bool looks_like_spin(const GpuValues& values, const GpuHistory& past, std::string_view model);

}  // namespace gpusleuth::analysis
