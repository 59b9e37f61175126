#pragma once

// Starts a job, and watches it from another process, so that a crash or a hang of the watcher cannot affect the job.
// Beside the job there are up to four processes:
//   - The launcher is the original process. It is the job's parent, forwards signals, and exits as the job did.
//   - The watcher takes the readings and writes the report.
//   - The relay copies the job's output to the real streams; see relay.hpp.
//   - The witness notices signals that went to the whole process group; see job_signals.hpp.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/strings/pattern.hpp"
#include "launch/process_access.hpp"

namespace gpusleuth {

// What `run` exits with when it has ended a job that hung. It is EX_TEMPFAIL of sysexits.h: try again later.
inline constexpr int kHangStatus = 75;

// A piece of the job's output, which need not end with a whole line. Its views are valid only during the sink's call.
struct OutputPiece {
  std::string_view stream;  // "stdout", "stderr", or "output" where both lead to one place
  std::string_view bytes;
  bool follows_gap = false;  // the job wrote faster than we read, so bytes before these were skipped
};
using OutputSink = std::function<void(const OutputPiece&)>;

// The watcher's connection to its job. Use it from one thread.
struct JobLink {
  unsigned pid = 0;
  unsigned launcher = 0;          // pid of the parent of the job and its orphans; 0 for a job that we attached to
  std::vector<unsigned> helpers;  // pids of the launcher's children that are not part of the job
  std::shared_ptr<const ProcessAccess> access = std::make_shared<ProcessAccess>();

  // Waits for the job to end, but no longer than until the given time. Returns true once there is nothing left to
  // watch.
  std::function<bool(TimePoint)> await_end;

  // The exit status as a shell reports it. It is absent while the job runs, and for a job that we attached to.
  std::function<std::optional<int>()> exit_status = [] { return std::optional<int>(); };

  // After the job's end, waits until all of its output has been passed on and its steps are counted.
  std::function<void()> await_output = [] {};
  // The number of steps so far. It is absent without --progress-regex.
  std::function<std::optional<double>()> steps = [] { return std::optional<double>(); };

  // Passes to the sink what the job has written since the last call.
  std::function<void(const OutputSink&)> read_output = [](const OutputSink& /*sink*/) {};

  // Call it before ending a job that hangs. The job's status is then kHangStatus, however it ends.
  std::function<void()> note_end_for_hang = [] {};
};

// Runs the command, and calls `watch` in the watcher process. The job keeps our terminal, process group and streams,
// and receives the signals that are sent to us alone. Steps are counted unless `steps` is null.
//
// Returns the job's exit status, or 126 or 127 if it could not be started. If a signal killed the job, this process
// dies of the same signal. Call it before any thread starts, and after reserve_closed_streams().
Result<int> launch(const std::vector<std::string>& command, const Pattern* steps,
                   const std::function<void(const JobLink&)>& watch);

// Connects to a job that is already running, and fails if there is no such process. From then on, SIGINT and SIGTERM
// end the watching and never reach the job.
Result<JobLink> attach(unsigned pid);

}  // namespace gpusleuth
