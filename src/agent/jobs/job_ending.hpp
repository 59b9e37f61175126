#pragma once

#include <span>

#include "launch/launcher.hpp"

namespace gpusleuth {

// Ends a job that hangs. Each of its processes gets SIGTERM, and those left after 10 s get SIGKILL, including any that
// were started meanwhile. It blocks until then. `pids` are the known processes of the job; only descendants of the
// launcher are signalled.
void end_hung_job(const JobLink& job, std::span<const unsigned> pids);

}  // namespace gpusleuth
