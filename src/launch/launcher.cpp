#include "launch/launcher.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "base/child_process.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/pipe.hpp"
#include "base/process_stat.hpp"
#include "launch/relay.hpp"

namespace gpusleuth {
namespace {

constexpr std::array kPassedOn{SIGHUP,  SIGINT, SIGQUIT,  SIGTERM, SIGUSR1, SIGUSR2,
                               SIGALRM, SIGURG, SIGWINCH, SIGXCPU, SIGPWR};

sigset_t set_of(std::span<const int> numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  std::ranges::for_each(numbers, [&](int number) { sigaddset(&signals, number); });
  return signals;
}

// -1 once the time has come.
int await_signal(const sigset_t& signals, TimePoint until, siginfo_t* info = nullptr) {
  const auto left = std::clamp<Duration>(until - Clock::now(), 0s, 1h);
  const timespec timeout{left / 1s, (left % 1s) / 1ns};
  return sigtimedwait(&signals, info, &timeout);
}

// The job runs even where we can have no pipe.
Pipe pipe_or_none() { return make_pipe().value_or(Pipe()); }

[[noreturn]] void become_job(std::vector<std::string> command, const std::vector<Channel>& channels,
                             const sigset_t& mask, const Fd& failure) {
  for (const Channel& channel : channels) {
    std::ranges::for_each(channel.streams, [&](int stream) { dup2(channel.jobs.get(), stream); });
    // Python would hand its steps to a pipe in lumps.
    setenv("PYTHONUNBUFFERED", "1", 0);
  }
  std::vector<char*> arguments;
  std::ranges::transform(command, std::back_inserter(arguments), [](std::string& word) { return word.data(); });
  arguments.push_back(nullptr);
  (void)signal(SIGPIPE, SIG_DFL);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  execvp(arguments[0], arguments.data());
  const int code = errno;
  [[maybe_unused]] const ssize_t written = write(failure.get(), &code, sizeof code);
  _exit(1);
}

[[noreturn]] void become_watcher(pid_t job, const Fd& news, const SharedBoard* board,
                                 const std::function<void(const JobLink&)>& watch) {
  // The streams are the job's: a program that writes to it, or reads from it, must see it go.
  const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  dup2(null.get(), STDIN_FILENO);
  std::optional<int> status;
  JobLink link{static_cast<unsigned>(job), [&](TimePoint until) {
                 pollfd watched{news.get(), POLLIN};
                 if (poll(&watched, 1, milliseconds_until(until)) <= 0) {
                   return false;
                 }
                 if (int number = 0; read(news.get(), &number, sizeof number) == sizeof number) {
                   status = number;
                 }
                 return true;
               }};
  link.exit_status = [&] { return status; };
  link.steps = [&] { return board != nullptr ? std::optional(board->steps.load()) : std::nullopt; };
  try {
    watch(link);
  } catch (const std::exception& error) {
    log::error("{}; the job goes on unwatched", error.what());
  }
  reap_children(150ms);
  std::quick_exit(0);
}

// A terminal and `kill -- -GROUP` reach the job themselves, and a second Ctrl-C would cut its checkpoint short.
bool job_has_it_too(const siginfo_t& info, pid_t job, const SharedBoard& board) {
  constexpr Duration kSameMoment = 50ms;
  // A hang-up goes to a session's leader alone.
  if (getpgid(job) != getpgrp() || (info.si_signo == SIGHUP && info.si_code == SI_KERNEL && getsid(0) == getpid())) {
    return false;
  }
  const TimePoint got = Clock::now();
  const auto witnessed = [&] {
    return TimePoint(Duration(board.witnessed.at(static_cast<size_t>(info.si_signo)))) > got - kSameMoment;
  };
  while (info.si_code != SI_KERNEL && !witnessed() && Clock::now() < got + kSameMoment) {
    std::this_thread::sleep_for(2ms);
  }
  return info.si_code == SI_KERNEL || witnessed();
}

// Returns whether it ended, and how. A signal from a person or a scheduler cuts the wait to a last moment.
std::optional<int> await_helper(pid_t pid, Duration patience, const sigset_t& signals) {
  TimePoint deadline = Clock::now() + patience;
  int status = 0;
  while (pid > 0 && waitpid(pid, &status, WNOHANG) == 0) {
    if (Clock::now() >= deadline) {
      return std::nullopt;
    }
    const int number = await_signal(signals, deadline);
    deadline = number == SIGINT || number == SIGTERM ? std::min(deadline, Clock::now() + 1s) : deadline;
  }
  return status;
}

int end_like(int status) {
  if (!WIFSIGNALED(status)) {
    return WEXITSTATUS(status);
  }
  // A shell ends a loop only for a command that died of the interrupt.
  const rlimit no_core{};
  const sigset_t fatal = set_of(std::array{WTERMSIG(status)});
  setrlimit(RLIMIT_CORE, &no_core);
  (void)signal(WTERMSIG(status), SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  (void)raise(WTERMSIG(status));
  return shell_status(status);
}

}  // namespace

Result<int> launch(const std::vector<std::string>& command, const Pattern* steps,
                   const std::function<void(const JobLink&)>& watch) {
  static SharedBoard unshared;
  // NOLINTNEXTLINE(misc-const-correctness): the board is built in it
  void* memory = mmap(nullptr, sizeof(SharedBoard), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  SharedBoard& board = memory == MAP_FAILED ? unshared : *new (memory) SharedBoard();
  sigset_t signals = set_of(kPassedOn);
  sigaddset(&signals, SIGCHLD);
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) {
    sigaddset(&signals, number);
  }
  sigset_t original;
  sigprocmask(SIG_BLOCK, &signals, &original);

  std::vector<Channel> channels = steps != nullptr ? open_channels() : std::vector<Channel>();
  Pipe lifeline = pipe_or_none();
  const pid_t relay = fork();
  if (relay == 0) {
    lifeline.writer = Fd();
    close(STDIN_FILENO);
    run_relay(std::move(channels), steps, lifeline.reader, signals, board);
  }
  channels.resize(relay > 0 ? channels.size() : 0);

  Pipe failure = pipe_or_none();
  const pid_t job = fork();
  if (job == 0) {
    become_job(command, channels, original, failure.writer);
  }
  int code = job < 0 ? errno : 0;
  channels.clear();
  failure.writer = Fd();
  if (job < 0 || read(failure.reader.get(), &code, sizeof code) == sizeof code) {
    log::error("cannot run {}: {}", command.front(), std::strerror(code));
    return code == ENOENT ? 127 : 126;
  }

  Pipe news = pipe_or_none();
  const pid_t watcher = fork();
  if (watcher == 0) {
    lifeline.writer = Fd();
    news.writer = Fd();
    become_watcher(job, news.reader, steps != nullptr ? &board : nullptr, watch);
  }
  // Whoever writes to the job must notice when the job stops reading.
  close(STDIN_FILENO);
  int status = 0;
  while (waitpid(job, &status, WNOHANG) == 0) {
    siginfo_t info{};
    if (const int number = await_signal(signals, TimePoint::max(), &info);
        number > 0 && number != SIGCHLD && !job_has_it_too(info, job, board)) {
      kill(job, number);
    }
  }

  // The relay stays for as long as something that the job left behind writes.
  lifeline.writer = Fd();
  await_helper(relay, 2s, signals);
  const int told = shell_status(status);
  [[maybe_unused]] const ssize_t written = write(news.writer.get(), &told, sizeof told);
  if (const auto end = await_helper(watcher, 30s, signals); watcher < 0 || end != 0) {
    log::warning("gpusleuth's watcher {}, so there may be no report; the job was not affected",
                 end ? "failed" : "does not finish");
    if (!end) {
      kill(watcher, SIGKILL);
    }
  }
  return end_like(status);
}

Result<JobLink> attach(unsigned pid) {
  const Folder process(fmt::format("/proc/{}", pid));
  // The start time tells it from a later process with its number.
  const auto identity = [process] {
    const auto stat = read_process_stat(process);
    return stat && stat->state != 'Z' ? std::optional(stat->started) : std::nullopt;
  };
  if (!identity()) {
    return fail("there is no process {}", pid);
  }
  const sigset_t signals = set_of(std::array{SIGINT, SIGTERM, SIGHUP});
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return JobLink{pid, [=, first = identity()](TimePoint until) {
                   return await_signal(signals, until) > 0 || identity() != first;
                 }};
}

}  // namespace gpusleuth
