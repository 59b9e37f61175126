#pragma once

#include <map>
#include <optional>
#include <utility>

#include "model/readings/frame.hpp"

namespace gpusleuth {

// DCGM takes rates and profiling shares over the whole collect interval. We sample faster than that, and get the
// same figure as the mean of the frames in it.
class IntervalMeans {
 public:
  // Adds a frame to the open interval.
  void observe(const Frame& frame);
  // Call it at the end of each collect interval.
  void close_interval();

  // Replaces those readings by their means over the last closed interval. One that is absent now stays absent.
  void apply(Frame& frame) const;

 private:
  using Key = std::pair<std::optional<PciAddress>, std::optional<unsigned>>;  // GPU and instance

  struct Sums {
    std::array<double, kFields.size()> total{};
    std::array<unsigned, kFields.size()> count{};
  };

  std::map<Key, Sums> open_;
  std::map<Key, Sums> closed_;
};

}  // namespace gpusleuth
