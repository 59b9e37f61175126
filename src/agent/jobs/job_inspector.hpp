#pragma once

#include <memory>

#include "agent/jobs/job_profiler.hpp"
#include "launch/launcher.hpp"
#include "model/findings/finding.hpp"
#include "model/jobs/stack_report.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {

// Reads a job's output and Python stacks, to explain why it died, hangs or is slow. It reports a hang on standard error
// while the hang lasts, and ends the job if the user has asked for that. Use it from one thread.
class JobInspector {
 public:
  struct Settings {
    std::string host;
    std::optional<Duration> hang_after;  // if absent, the limit adapts to the job's own pauses
    bool kills_on_hang = false;
    bool is_client = false;  // the command runs the job elsewhere, so the hosts that its output names are others
    JobProfiler::Settings profiling;
  };

  // What the sources read at one moment.
  struct Readings {
    double time = 0;                  // Unix seconds
    std::vector<unsigned> processes;  // the pids of the job
    std::vector<Point> gpus;          // of the job's GPUs
    StackProfiler::Counters counters;
  };

  // `job` must outlive this.
  JobInspector(Settings settings, const JobLink& job);
  ~JobInspector();

  // Checks the job for a hang. Call it once a second. When it finds a hang, it can take half a minute to gather
  // evidence.
  void update(Readings readings);

  // Reads new output, and samples the stacks. Call it a few times between two updates, at irregular moments.
  void sample_between_updates();

  // The caller must call its sample() whenever that is due.
  JobProfiler& profiler();

  // Call it once, when the watching has ended and all of the job's output has arrived.
  void finish();

  // The findings and stacks of the current stall. After finish(), the findings also explain the job's end. A finding
  // that names no host is about this one.
  [[nodiscard]] const std::vector<Finding>& findings() const;
  [[nodiscard]] const std::vector<StackReport>& stacks() const;

  // Returns whether the findings or the stacks have changed, or a timeline has been captured, since the last call.
  bool consume_changed();

  // Caveats for the report, such as stacks that could not be read.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace gpusleuth
