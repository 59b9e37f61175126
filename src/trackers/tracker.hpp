#pragma once

// Experiment trackers, which show a job's resource curves and its verdict beside its loss curve.

#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace gpusleuth {

struct Scalar {
  std::string tag;  // "gpusleuth/gpu0/utilization"
  double value = 0;
};

// Only close() waits for a disk or a server. A failure is logged once, and never affects the job. Times are Unix
// seconds. Use a tracker from one thread.
class Tracker {
 public:
  virtual ~Tracker() = default;

  // Queues the values of one step. Values that are not finite are dropped.
  virtual void add(double time, int64_t step, const std::vector<Scalar>& scalars) = 0;

  // `verdict` is one line, and `report` Markdown.
  virtual void conclude(double time, int64_t step, const std::string& verdict, const std::string& report) = 0;

  // Delivers what is left, waiting up to `timeout`. It fails if anything did not arrive. `succeeded` is the job's
  // outcome.
  virtual Status close(bool succeeded, Duration timeout) = 0;
};

// Writes an event file into a subfolder of `folder` that is named after the host.
std::unique_ptr<Tracker> make_tensorboard_tracker(const std::string& folder, const std::string& host);

struct MlflowSettings {
  std::string url;
  std::string run_id;      // empty for a new run
  std::string experiment;  // of a new run, by name; it is made if need be. Empty for the default one.
  std::string run_name;
};

// Fails only for a URL that can never work. Credentials come from MLflow's own variables.
Result<std::unique_ptr<Tracker>> make_mlflow_tracker(const MlflowSettings& settings);

}  // namespace gpusleuth
