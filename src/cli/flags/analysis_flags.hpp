#pragma once

// What run, analyze and compare share.

#include "analysis/cost/prices.hpp"
#include "cli/flags/report_flags.hpp"
#include "store/recording/recording.hpp"
#include "trackers/tracker_feed.hpp"

namespace gpusleuth {

// clang-format off
inline constexpr Flag kAnalysisVerboseFlag{"verbose", "v", "", "", "Show every cause in full"};
inline constexpr Flag kPriceFlag{"price", "", "GPUSLEUTH_PRICE", "PRICE", "The price of a GPU-hour in dollars, such as 2.50, or by model as H100=2.50,A100=1.20. Default: built-in estimates"};
inline constexpr Flag kRecordFlag{"record", "o", "", "FILE", "Save the readings to this new file, for analyze and compare"};
inline constexpr Flag kDcgmiProfilingFlag{"dcgmi-profiling", "", "GPUSLEUTH_DCGMI_PROFILING", "", "On GPUs older than Hopper, read the profiling fields with dcgmi dmon. Other profilers cannot run meanwhile"};
inline constexpr auto kTrackerFlags = std::to_array<Flag>({
    {"tensorboard", "", "", "DIR", "Write charts of the resource use, and the verdict, to this TensorBoard log folder"},
    {"mlflow", "", "", "URL", "Send charts of the resource use, and the verdict, to this MLflow server"},
    {"mlflow-run", "", "MLFLOW_RUN_ID", "ID", "With --mlflow: the existing run to add to. Default: a new run"},
    {"mlflow-experiment", "", "MLFLOW_EXPERIMENT_NAME", "NAME", "With --mlflow: the experiment in which to create a new run"},
});
// clang-format on

// The result refers to `analysis`, which must outlive it.
ReportRenderers renderers_for(const Analysis& analysis);

// Sends readings to the places that the flags name: a recording, TensorBoard and MLflow. Use it from one thread.
class ReadingSinks {
 public:
  // Checks the flags without starting anything. It also fails if the recording's file exists.
  static Status check(const Options& options);
  // Checks only the flags of the trackers.
  static Status check_trackers(const Options& options);

  // `name` is the job's. A tracker gets at most one point every `tracker_step` seconds. With `live`, no call waits for
  // a slow disk.
  ReadingSinks(const Options& options, const std::string& name, const std::string& host, double tracker_step,
               bool live);

  [[nodiscard]] bool empty() const { return !recorder_ && !tracker_feed_; }
  void observe(const Point& point);
  void keep_stacks(const StackRecord& record);
  // Stores a text in the recording, under this key.
  void note(const std::string& key, const std::string& text);

  // Delivers what is left, and logs each failure. Returns whether everything arrived.
  bool close(const Analysis& analysis);

 private:
  std::unique_ptr<Recorder> recorder_;
  std::unique_ptr<TrackerFeed> tracker_feed_;
  bool live_;
};

}  // namespace gpusleuth
