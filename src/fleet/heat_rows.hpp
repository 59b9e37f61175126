#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/readings/series.hpp"

namespace gpusleuth::fleet {

// Each node's utilisation over time, in a fixed number of steps.
class HeatRows {
 public:
  // When the steps run out, the oldest goes if it `slides`; else they grow twice as long.
  explicit HeatRows(bool slides = false) : slides_(slides) {}

  void add(const std::string& host, double from, double to, double value);
  void erase(const std::string& host) { rows_.erase(host); }

  [[nodiscard]] double start() const { return static_cast<double>(first_) * step_; }
  [[nodiscard]] double step() const { return step_; }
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
