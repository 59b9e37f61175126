#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>

namespace gpusleuth {

// State that the launcher shares with its helper processes. It lives in shared memory, so each member is atomic.
struct SharedJobState {
  std::atomic<double> steps = 0;                       // counted so far by the relay
  std::atomic<bool> output_is_delivered = false;       // the job has ended, and the relay has passed on all it wrote
  std::atomic<bool> is_ended_for_hang = false;         // the watcher is ending the job because it hangs
  std::array<std::atomic<int64_t>, NSIG> witnessed{};  // when the witness last got each signal, in the clock's ticks
};

}  // namespace gpusleuth
