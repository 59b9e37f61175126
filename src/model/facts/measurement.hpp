#pragma once

#include <string>
#include <vector>

#include "model/facts/facts.hpp"

namespace gpusleuth {

// One result of a bandwidth or latency test, in the same form for every tool.
struct Measurement {
  Layer layer{};
  std::string test;   // "all_reduce busbw"
  std::string place;  // "GPU 3", "GPU 0 to GPU 1", "mlx5_0", "8 ranks"
  double value = 0;
  std::string_view unit;  // "GB/s", "Gb/s" or "us"
  Evidence from;
  std::optional<unsigned> gpu;  // where it concerns one alone

  // Names the same measurement on every node of the same build. Baseline files store it, so its wording is fixed.
  [[nodiscard]] std::string key() const { return test + ": " + place; }
  [[nodiscard]] bool is_latency() const { return unit == "us"; }
};

// All of a host's measurements, lowest layer first. Runs whose messages are too small to show a bandwidth give none.
std::vector<Measurement> measurements_of(const Facts& facts);

// For each test, its name and the range of its results as text, such as "24.1 to 25.3 GB/s".
std::vector<std::pair<std::string, std::string>> summarize_measurements(const Facts& facts);

}  // namespace gpusleuth
