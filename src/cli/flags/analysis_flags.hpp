#pragma once

// What run, analyze and compare share.

#include "analysis/cost/prices.hpp"
#include "cli/flags/report_flags.hpp"
#include "store/recording/recording.hpp"
#include "trackers/curves.hpp"

namespace gpusleuth {

// clang-format off
inline constexpr Flag kAnalysisVerboseFlag{"verbose", "v", "", "", "Show every cause in full"};
inline constexpr Flag kPriceFlag{"price", "", "GPUSLEUTH_PRICE", "PRICE", "Dollars a GPU-hour: 2.50, or by model as H100=2.50,A100=1.20. Default: a table of ours"};
inline constexpr Flag kRecordFlag{"record", "o", "", "FILE", "Keep the readings in this new file, for analyze and compare"};
inline constexpr Flag kTensorboardFlag{"tensorboard", "", "", "DIR", "Write the resource curves and the verdict under this log folder"};
inline constexpr Flag kMlflowFlag{"mlflow", "", "", "URL", "Send them to this MLflow server"};
inline constexpr Flag kMlflowRunFlag{"mlflow-run", "", "MLFLOW_RUN_ID", "ID", "The MLflow run to add them to. Default: a new one"};
inline constexpr Flag kMlflowExperimentFlag{"mlflow-experiment", "", "MLFLOW_EXPERIMENT_NAME", "NAME", "The experiment of a new MLflow run"};
// clang-format on

// The report must outlast them.
ReportForms forms_of(const Analysis& analysis);

// Where readings go beside the analyser: a recording, and trackers.
class Outlets {
 public:
  // Finds what is wrong with the flags, and starts nothing.
  static Status check(const Options& options);
  static Status check_trackers(const Options& options);

  // A tracker gets a point every `tracker_step` seconds at most. `live` readings never wait for a disk.
  Outlets(const Options& options, const std::string& name, const std::string& host, double tracker_step, bool live);

  [[nodiscard]] bool empty() const { return !recorder_ && !curves_; }
  void observe(const Point& point);
  void keep_stacks(const StackRecord& record);
  void note(const std::string& key, const std::string& text);

  // Each failure is logged. Returns whether all arrived.
  bool close(const Analysis& analysis);

 private:
  std::unique_ptr<Recorder> recorder_;
  std::unique_ptr<Curves> curves_;
  bool live_;
};

}  // namespace gpusleuth
