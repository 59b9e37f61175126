#pragma once

#include "base/strings/pattern.hpp"
#include "base/system/fd.hpp"
#include "launch/job_output.hpp"
#include "launch/shared_board.hpp"

namespace gpusleuth {

// Copies the channels to our own streams and to their rings. Unless `steps` is null, it also counts on the board the
// steps in them and in the files. `job_runs` is a pipe that closes when the job has ended. The process exits once that
// and all channels are closed.
// All signals must be blocked.
[[noreturn]] void run_relay(JobOutput output, const Pattern* steps, const Fd& job_runs, SharedBoard& board);

}  // namespace gpusleuth
