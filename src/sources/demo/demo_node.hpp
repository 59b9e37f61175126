#pragma once

#include <array>
#include <map>
#include <random>

#include "model/reports/node_view.hpp"

namespace gpusleuth {

// A made-up server with eight GPUs and four jobs, on which faults develop.
class DemoNode {
 public:
  static constexpr auto kName = "simulated-node";
  static constexpr int64_t kSecondsBefore = 1800;  // of history before the start, so that the charts are not empty

  // `zero_time` is the Unix time of second 0.
  explicit DemoNode(double zero_time) : zero_time_(zero_time) {}

  // Simulates one second. Call it for each second in turn, from -kSecondsBefore.
  Frame frame(int64_t second);

  // Names one of the made-up processes.
  static ProcessName name_process(unsigned pid);

 private:
  static constexpr unsigned kGpus = 8;

  Gpu gpu(unsigned index, double time);
  void add_host(double time, Samples& samples);
  void add_disk(double time, Samples& samples);
  void count(Metric metric, double rate, std::vector<std::string> labels, Samples& samples);
  double noise(double spread);

  double zero_time_;
  std::minstd_rand random_{1};  // NOLINT(bugprone-random-generator-seed): the same show every time
  std::array<double, kGpus> temperatures_{34, 33, 35, 34, 32, 33, 31, 32};
  std::array<double, kGpus> energies_{};
  std::map<std::pair<Metric, std::vector<std::string>>, double> counters_;
};

}  // namespace gpusleuth
