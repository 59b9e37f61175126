#include "cli/serve/stop_signals.hpp"

#include "launch/job_signals.hpp"

namespace gpusleuth {

sigset_t block_signals() {
  const sigset_t signals = signal_set({SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2});
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void await_stop(const sigset_t& signals, const std::function<void(int)>& handle) {
  for (int number = 0; sigwait(&signals, &number) == 0 && number != SIGTERM && number != SIGINT;) {
    handle(number);
  }
}

}  // namespace gpusleuth
