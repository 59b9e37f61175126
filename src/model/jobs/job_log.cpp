#include "model/jobs/job_log.hpp"

#include <algorithm>

namespace gpusleuth {

LogPosition latest_of(const LogPosition& one, const LogPosition& other) {
  return {std::max(one.work_lines, other.work_lines), std::max(one.step_lines, other.step_lines),
          std::max(one.other_lines, other.other_lines)};
}

LogPosition printed_between(const LogPosition& from, const LogPosition& to) {
  const LogPosition end = latest_of(from, to);
  return {end.work_lines - from.work_lines, end.step_lines - from.step_lines, end.other_lines - from.other_lines};
}

void note_exit_status(JobFacts& jobs, int status) {
  for (std::shared_ptr<const JobLog>& log : jobs.logs) {
    JobLog ended = *log;
    ended.exit_status = status;
    log = std::make_shared<const JobLog>(std::move(ended));
  }
}

}  // namespace gpusleuth
