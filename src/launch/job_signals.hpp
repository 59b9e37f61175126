#pragma once

// Makes a signal to gpusleuth act as it would on the job alone.

#include <csignal>
#include <initializer_list>

#include "base/clock.hpp"
#include "launch/children.hpp"
#include "launch/shared_job_state.hpp"

namespace gpusleuth {

sigset_t signal_set(std::initializer_list<int> numbers);
sigset_t all_signals();

// Waits for one of these signals, which must be blocked. Returns its number, or -1 if `until` comes first. It waits an
// hour at most, so call it in a loop.
int await_signal(const sigset_t& signals, TimePoint until, siginfo_t* info = nullptr);

// Starts a process that records in the shared state when it receives each signal. Nobody signals it on purpose, so a
// signal that it receives went to the whole process group. It ends with its parent. All signals must be blocked.
// Returns its pid, or -1 if it cannot be started.
pid_t start_signal_witness(Children& children, SharedJobState& shared);

// Waits for the job to end, and returns its wait status. Meanwhile it forwards each signal that the job did not receive
// itself. When a stop request such as Ctrl-Z has stopped the job, this process and the watcher stop too. All signals
// must be blocked.
int pass_signals_until_end(Children& children, pid_t job, pid_t watcher, const SharedJobState& shared);

// Returns the exit code of a job with this wait status. If a signal killed the job, this process kills itself with the
// same signal instead.
int end_like(int status);

}  // namespace gpusleuth
