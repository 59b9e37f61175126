#pragma once

// Compares one GPU with others.

#include <vector>

#include "analysis/tracks/window.hpp"

namespace gpusleuth::analysis {

// The readings of some GPUs, sorted once so that each can be compared with the median of the others. It keeps the
// utilisation, SM activity, temperature, clock and power.
class PeerGroup {
 public:
  void add(const GpuValues& values);

  // Returns the medians of all but `member`, which is null or has been added. Other signals are unknown.
  [[nodiscard]] GpuValues medians_without(const GpuValues* member) const;

 private:
  std::array<std::vector<double>, 5> sorted_;
};

// If a GPU looks like the one that the others wait for, returns the share of their time that it costs them, and else 0.
// `others` are their medians. `parties` counts the GPUs or nodes that are compared, this one included.
double gap_to_others(const GpuValues& own, bool is_slowed, const GpuValues& others, size_t parties);

}  // namespace gpusleuth::analysis
