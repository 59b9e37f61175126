#include "launch/job_signals.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/system/child_process.hpp"

namespace gpusleuth {
namespace {

// Whether the job received this signal itself, as it does from a terminal or from `kill -- -GROUP`. We must not forward
// such a signal: a second Ctrl-C would cut the job's checkpoint short.
bool job_received_it_too(const siginfo_t& info, pid_t job, const SharedJobState& shared) {
  constexpr Duration kSameMoment = 50ms;
  if (getpgid(job) != getpgrp()) {
    return false;
  }
  if (info.si_code == SI_KERNEL) {
    // A hang-up goes to a session's leader alone, and an alarm to the process that inherited it.
    const bool is_hang_up = info.si_signo == SIGHUP || info.si_signo == SIGCONT;
    return info.si_signo != SIGALRM && (!is_hang_up || getsid(0) != getpid());
  }
  const TimePoint got = Clock::now();
  const auto witnessed = [&] {
    return TimePoint(Duration(shared.witnessed.at(static_cast<size_t>(info.si_signo)))) > got - kSameMoment;
  };
  while (!witnessed() && Clock::now() < got + kSameMoment) {
    std::this_thread::sleep_for(2ms);
  }
  return witnessed();
}

bool is_stopped(pid_t job) {
  siginfo_t info{};
  return waitid(P_PID, static_cast<id_t>(job), &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid == job;
}

// Stops the watcher and ourselves with the job, so that the shell sees that its job has stopped. It returns when we are
// continued. `watcher` is -1 if there is none.
void stop_with(pid_t job, pid_t watcher, int number) {
  const sigset_t stop = signal_set({number});
  (void)signal(number, SIG_DFL);
  // The signal stays pending while it is blocked, and any later SIGCONT cancels it. So none is missed.
  (void)raise(number);
  if (!is_stopped(job)) {
    await_signal(stop, Clock::now());
    return;
  }
  if (watcher > 0) {
    kill(watcher, SIGSTOP);
  }
  sigprocmask(SIG_UNBLOCK, &stop, nullptr);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
  if (watcher > 0) {
    kill(watcher, SIGCONT);
  }
}

}  // namespace

sigset_t signal_set(std::initializer_list<int> numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  std::ranges::for_each(numbers, [&](int number) { sigaddset(&signals, number); });
  return signals;
}

sigset_t all_signals() {
  sigset_t signals;
  sigfillset(&signals);
  return signals;
}

int await_signal(const sigset_t& signals, TimePoint until, siginfo_t* info) {
  const auto left = std::clamp<Duration>(until - Clock::now(), 0s, 1h);
  const timespec timeout{left / 1s, (left % 1s) / 1ns};
  return sigtimedwait(&signals, info, &timeout);
}

pid_t start_signal_witness(Children& children, SharedJobState& shared) {
  const pid_t parent = getpid();
  if (const pid_t witness = children.start(); witness != 0) {
    return witness;
  }
  // With this name, `pkill gpusleuth` does not look like a signal to the whole group.
  prctl(PR_SET_NAME, "job-signals");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    close(stream);
  }
  while (getppid() == parent) {
    if (const int number = await_signal(all_signals(), TimePoint::max()); number > 0) {
      shared.witnessed.at(static_cast<size_t>(number)) = Clock::now().time_since_epoch().count();
    }
  }
  _exit(0);
}

int pass_signals_until_end(Children& children, pid_t job, pid_t watcher, const SharedJobState& shared) {
  std::optional<int> status;
  // We stop only if we were asked to. Whoever stops the job alone will continue the job alone.
  int stop_request = 0;
  while (!(status = children.status_of(job))) {
    siginfo_t info{};
    const int number = await_signal(all_signals(), TimePoint::max(), &info);
    if (number > 0 && number != SIGCHLD && !job_received_it_too(info, job, shared)) {
      kill(job, number);
    }
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) {
      stop_request = number;
    } else if (number == SIGCONT) {
      stop_request = 0;
    }
    if (stop_request != 0 && is_stopped(job)) {
      // The pid of a watcher that has ended may belong to another process by now.
      if (watcher > 0 && children.status_of(watcher)) {
        watcher = -1;
      }
      stop_with(job, watcher, std::exchange(stop_request, 0));
    }
  }
  return *status;
}

int end_like(int status) {
  if (!WIFSIGNALED(status)) {
    return WEXITSTATUS(status);
  }
  // A shell ends a loop only for a command that died of the interrupt.
  const rlimit no_core{};
  const sigset_t fatal = signal_set({WTERMSIG(status)});
  setrlimit(RLIMIT_CORE, &no_core);
  (void)signal(WTERMSIG(status), SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  (void)raise(WTERMSIG(status));
  return shell_status(status);
}

}  // namespace gpusleuth
