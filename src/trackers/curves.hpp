#pragma once

#include <map>

#include "model/readings/series.hpp"
#include "trackers/tracker.hpp"

namespace gpusleuth {

// Gives trackers the means of the chief signals, span by span. The step is the job's own where that is known, so that
// the curves line up with its loss; else it is the seconds since the start.
class Curves {
 public:
  Curves(std::vector<std::unique_ptr<Tracker>> trackers, double span_seconds)
      : trackers_(std::move(trackers)), span_seconds_(span_seconds) {}

  void observe(const Point& point);

  // One outcome for each tracker.
  std::vector<Status> close(const std::string& verdict, const std::string& report, bool succeeded, Duration patience);

 private:
  void flush();

  std::vector<std::unique_ptr<Tracker>> trackers_;
  double span_seconds_;
  std::map<std::string, std::pair<double, double>> sums_;  // by tag, with their counts
  std::optional<std::string> first_host_;
  double start_ = kUnknown;
  double span_start_ = kUnknown;
  double time_ = 0;
  double job_steps_ = kUnknown;
  int64_t step_ = -1;
};

}  // namespace gpusleuth
