#pragma once

#include <map>

#include "model/readings/series.hpp"
#include "trackers/tracker.hpp"

namespace gpusleuth {

// Averages the main signals over spans of `span_seconds`, and passes the means to the trackers. The x-axis is the job's
// own step where that is known, so that the curves line up with its loss. Otherwise it is the seconds since the start.
// Use it from one thread.
class TrackerFeed {
 public:
  TrackerFeed(std::vector<std::unique_ptr<Tracker>> trackers, double span_seconds)
      : trackers_(std::move(trackers)), span_seconds_(span_seconds) {}

  // Points must come in order of time.
  void observe(const Point& point);

  // Sends the verdict and closes each tracker, waiting up to `timeout` for each. Returns one outcome for each tracker.
  std::vector<Status> close(const std::string& verdict, const std::string& report, bool succeeded, Duration timeout);

 private:
  void flush();

  std::vector<std::unique_ptr<Tracker>> trackers_;
  double span_seconds_;
  std::map<std::string, std::pair<double, double>> sums_;  // by tag, with their counts
  std::optional<std::string> first_host_;
  double start_ = kUnknown;  // Unix seconds, like the next two
  double span_start_ = kUnknown;
  double time_ = 0;
  double job_steps_ = kUnknown;
  int64_t step_ = -1;  // the last that was sent
};

}  // namespace gpusleuth
