#pragma once

#include <span>
#include <vector>

#include "doctor/jobs/first_cause.hpp"

namespace gpusleuth::doctor {

// Events that belong together, because the job did no work between them. They point into a JobLog.
struct Incident {
  enum class Outcome : uint8_t {
    failure,     // a process ended, or the log ends here
    superseded,  // a failure of an earlier attempt
    outlived,    // the job caught the error and went on
  };

  std::span<const LogEvent> events;
  const LogEvent* cause = nullptr;  // the first cause; never null
  Outcome outcome{};
};

// What the job's other files show.
struct OtherLogs {
  bool say_it_finished = false;       // its standard output may say so, while the errors go to another file
  bool show_a_later_attempt = false;  // a later attempt makes progress and does not fail
};

// Splits a log's events into incidents, in the order of the log, and decides the outcome of each. Events that are only
// warnings or markers make no incident. The result points into `log`.
std::vector<Incident> find_incidents(const JobLog& log, OtherLogs others);

}  // namespace gpusleuth::doctor
