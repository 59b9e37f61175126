#pragma once

#include <memory>

#include "agent/jobs/job_profiler.hpp"
#include "launch/launcher.hpp"
#include "model/findings/finding.hpp"
#include "model/jobs/stack_report.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {

// Looks inside a job, at its output and its stacks, to say why it died, hangs or is slow. It tells of a hang on
// standard error while that lasts, and ends the job if the user has asked for that.
class JobInspector {
 public:
  struct Settings {
    std::string host;
    std::optional<Duration> hang_after;  // absent to adapt to the job
    bool kills_on_hang = false;
    bool is_client = false;  // the command runs the job elsewhere, so the hosts that its output names are others
    JobProfiler::Settings profiling;
  };

  // What the readings of one moment show.
  struct Readings {
    double time = 0;  // Unix seconds
    std::vector<unsigned> processes;
    std::vector<Point> gpus;
    StackProfiler::Counters counters;
  };

  // `job` must outlive this.
  JobInspector(Settings settings, const JobLink& job);
  ~JobInspector();

  // Once a second. When it finds a hang it takes up to half a minute.
  void look(Readings readings);

  // A few times between two looks, at uneven moments.
  void glance();

  // Sample with it whenever that is due.
  JobProfiler& profiler();

  // Once, when the watching has ended and all of the job's output is there.
  void finish();

  // Of the standstill that lasts, and after finish() of the job's end too. One that names no host is of this one.
  [[nodiscard]] const std::vector<Finding>& findings() const;
  [[nodiscard]] const std::vector<StackReport>& stacks() const;

  // Whether those two have changed since the last call, or a timeline has come.
  bool has_news();

  // What a reader of the report should know.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace gpusleuth
