#pragma once

#include <vector>

#include "doctor/jobs/log_incidents.hpp"

namespace gpusleuth::doctor {

// A first cause with its consequences. The findings have no keys yet.
struct LogFailure {
  const JobLog* log = nullptr;  // the log that shows the cause
  Finding cause;
  Strength strength{};
  const LogEvent* event = nullptr;  // of the cause; null for a loss that diverged
  std::vector<Finding> consequences;

  // Adds at most one consequence of each id, and none that only gives an exit status.
  void add_consequence(Finding effect);
};

// The failures among one log's incidents, and a loss that diverged. Of more than eight, the first and the latest are
// kept.
std::vector<LogFailure> failures_in(const JobLog& log, std::span<const Incident> incidents);

// Merges the failures from all files of each job, since each rank may have a file and a job has two output streams.
// Equal failures become one, and a file that shows only symptoms becomes a consequence of the cause in another file.
// The result has the strongest causes first.
std::vector<LogFailure> join_failures(std::vector<LogFailure> failures);

}  // namespace gpusleuth::doctor
