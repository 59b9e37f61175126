#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/readings/series.hpp"

namespace gpusleuth::fleet {

// The data of the fleet's heat map: each node's mean GPU utilisation over time, in a fixed number of steps.
class HeatRows {
 public:
  // When all steps are used, a map that `slides` drops the oldest step. Any other doubles the length of a step.
  explicit HeatRows(bool slides = false) : slides_(slides) {}

  // Records a utilisation in percent for the span between two Unix times. An unknown value is ignored.
  void add(const std::string& host, double from, double to, double value);
  void erase(const std::string& host) { rows_.erase(host); }

  // The Unix time at which the first step begins, and the length of a step in seconds.
  [[nodiscard]] double start() const { return static_cast<double>(first_) * step_; }
  [[nodiscard]] double step() const { return step_; }
  // Returns the mean of each step, or NaN for a step without readings. All rows have the same length.
  [[nodiscard]] std::vector<float> row(const std::string& host) const;

 private:
  static constexpr int64_t kSteps = 120;

  struct Cell {
    float sum = 0;
    float count = 0;
  };

  [[nodiscard]] int64_t step_at(double time) const { return static_cast<int64_t>(std::floor(time / step_)); }
  void make_room(double time);

  bool slides_;
  double step_ = 30;
  int64_t first_ = 0;
  int64_t used_ = 0;
  std::map<std::string, std::array<Cell, kSteps>> rows_;
};

}  // namespace gpusleuth::fleet
