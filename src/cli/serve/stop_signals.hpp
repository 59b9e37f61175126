// How the long-running commands wait for signals.
#pragma once

#include <csignal>
#include <functional>

namespace gpusleuth {

// Blocks SIGTERM, SIGINT, SIGHUP, SIGUSR1 and SIGUSR2, and returns that set. Call it before any thread starts, so that
// all threads inherit the mask and only await_stop() receives these signals.
sigset_t block_signals();

// Waits until SIGTERM or SIGINT arrives. Meanwhile it calls `handle` for each other signal of the set.
void await_stop(const sigset_t& signals, const std::function<void(int)>& handle);

}  // namespace gpusleuth
