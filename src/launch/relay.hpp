#pragma once

#include "base/strings/pattern.hpp"
#include "base/system/fd.hpp"
#include "launch/job_output.hpp"
#include "launch/shared_job_state.hpp"

namespace gpusleuth {

// The relay process. It copies each relayed stream to the real stream and to its ring. Unless `steps` is null, it also
// counts the steps in those streams and in the job's output files, and publishes the count in the shared state.
//
// `job_runs` is a pipe that closes when the job has ended. The process exits once that pipe and all relayed streams are
// closed. All signals must be blocked.
[[noreturn]] void run_relay(JobOutput output, const Pattern* steps, const Fd& job_runs, SharedJobState& shared);

}  // namespace gpusleuth
