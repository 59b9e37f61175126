#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/facts/facts.hpp"

namespace gpusleuth {

// What one look at a live node leaves for the next, until the node boots again.
struct NodeMemory {
  struct Reading {
    double value = 0;
    double time = 0;  // Unix seconds
  };
  struct Counter {
    std::vector<Reading> readings;  // oldest first
    std::optional<double> last_grew;
  };
  struct Gpu {
    Reading energy;
    std::optional<double> reset_after;
  };

  std::map<std::string, Counter> counters;  // by device and name
  std::map<std::string, Gpu> gpus;          // by PCI address
  std::optional<double> booted;             // by the clock that gave the times

  // Dates it all by a clock that was set ahead by so much.
  void shift(double seconds) {
    const auto shifted = [&](std::optional<double> time) { return time ? std::optional(*time + seconds) : time; };
    for (auto& [name, counter] : counters) {
      for (Reading& reading : counter.readings) {
        reading.time += seconds;
      }
      counter.last_grew = shifted(counter.last_grew);
    }
    for (auto& [address, gpu] : gpus) {
      gpu.energy.time += seconds;
      gpu.reset_after = shifted(gpu.reset_after);
    }
  }
};

using Acknowledgements = std::map<std::string, Acknowledgement>;

}  // namespace gpusleuth
