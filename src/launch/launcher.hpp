#pragma once

// Runs a job beside a watcher, so that nothing that befalls the watcher can reach the job.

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

// A piece of what the job wrote. Its views last for one call of the sink.
struct OutputPiece {
  std::string_view stream;  // "stdout", "stderr", or "output" where both lead to one place
  std::string_view bytes;
  bool follows_gap = false;  // the job wrote faster than we read, and bytes before these were passed over
};
using OutputSink = std::function<void(const OutputPiece&)>;

// What a watcher knows of its job.
struct JobLink {
  unsigned pid = 0;
  unsigned launcher = 0;          // the parent of the job and of its orphans; 0 for a job that ran already
  std::vector<unsigned> helpers;  // the launcher's other children
  std::shared_ptr<const ProcessAccess> access = std::make_shared<ProcessAccess>();

  // Waits until that time at most. True once there is no more to watch.
  std::function<bool(TimePoint)> await_end;

  // As a shell gives it. Absent while the job runs, and for one that is not our child.
  std::function<std::optional<int>()> exit_status = [] { return std::optional<int>(); };

  // After the job's end, waits until all of its output has been passed on and its steps are counted.
  std::function<void()> await_output = [] {};
  std::function<std::optional<double>()> steps = [] { return std::optional<double>(); };

  // Gives what the job has written since the last call.
  std::function<void(const OutputSink&)> read_output = [](const OutputSink& /*sink*/) {};

  // Call it before ending a job that hangs. The job's status is then kHangStatus, however it ends.
  std::function<void()> note_end_for_hang = [] {};
};

// The job keeps our terminal, process group and streams, and gets the signals that are sent to us alone. `watch` runs
// in a process of its own. Steps are counted unless `steps` is null. Gives the job's exit status, or dies of the signal
// that it died of. Call it before any thread starts, and after reserve_closed_streams().
Result<int> launch(const std::vector<std::string>& command, const Pattern* steps,
                   const std::function<void(const JobLink&)>& watch);

// For a job that runs already. SIGINT and SIGTERM then end the watching, and never reach the job.
Result<JobLink> attach(unsigned pid);

}  // namespace gpusleuth
