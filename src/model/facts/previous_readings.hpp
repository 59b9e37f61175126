#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/facts/facts.hpp"

namespace gpusleuth {

// What one check of a live node saves for the next one, so that the growth of error counters and the resets of GPUs can
// be noticed. It is valid until the node boots again.
struct PreviousReadings {
  struct Reading {
    double value = 0;
    double time = 0;  // Unix seconds
  };
  struct Counter {
    std::vector<Reading> readings;    // oldest first
    std::optional<double> last_grew;  // Unix seconds
  };
  struct Gpu {
    Reading energy;                     // millijoules since its last reset
    std::optional<double> reset_after;  // a Unix time since which it is known to have been reset
  };

  std::map<std::string, Counter> counters;  // by device and name
  std::map<std::string, Gpu> gpus;          // by PCI address
  std::optional<double> booted;             // Unix seconds, by the same clock as the other times

  // Adds `seconds` to the times of all readings. Call it when the system's clock has been set.
  void shift(double seconds) {
    for (auto& [name, counter] : counters) {
      for (Reading& reading : counter.readings) {
        reading.time += seconds;
      }
      if (counter.last_grew) {
        *counter.last_grew += seconds;
      }
    }
    for (auto& [address, gpu] : gpus) {
      gpu.energy.time += seconds;
      if (gpu.reset_after) {
        *gpu.reset_after += seconds;
      }
    }
  }
};

// By a finding's key without its host.
using Acknowledgements = std::map<std::string, Acknowledgement>;

}  // namespace gpusleuth
