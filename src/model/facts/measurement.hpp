#pragma once

#include <string>
#include <vector>

#include "model/facts/facts.hpp"

namespace gpusleuth {

// One figure of any test.
struct Measurement {
  Layer layer{};
  std::string test;   // with `place`, the same on like nodes
  std::string place;  // "GPU 3", "GPU 0 to GPU 1", "mlx5_0", "8 ranks"
  double value = 0;
  std::string_view unit;
  Evidence from;
  std::optional<unsigned> gpu;  // where it concerns one alone

  [[nodiscard]] std::string key() const { return test + ": " + place; }
  [[nodiscard]] bool is_latency() const { return unit == "us"; }
};

// Bottom up. Runs whose messages are too small to show a bandwidth give none.
std::vector<Measurement> measurements_of(const Facts& facts);

// For each test its name, and the range of its figures in words.
std::vector<std::pair<std::string, std::string>> sum_up_measurements(const Facts& facts);

}  // namespace gpusleuth
