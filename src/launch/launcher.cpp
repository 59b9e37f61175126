#include "launch/launcher.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/system/child_process.hpp"
#include "base/system/pipe.hpp"
#include "base/system/process_stat.hpp"
#include "launch/inherited_state.hpp"
#include "launch/job_signals.hpp"
#include "launch/relay.hpp"

namespace gpusleuth {
namespace {

// The job runs even where we can have no pipe.
Pipe pipe_or_none() { return make_pipe().value_or(Pipe()); }

[[noreturn]] void become_job(std::vector<std::string> command, const JobOutput& output, const sigset_t& mask,
                             const Fd& failure) {
  for (const Channel& channel : output.channels) {
    std::ranges::for_each(channel.streams, [&](int stream) { dup2(channel.jobs.get(), stream); });
  }
  // Python would hand its steps to a pipe or a file in lumps.
  if (output.wants_unbuffered) {
    setenv("PYTHONUNBUFFERED", "1", 0);
  }
  std::vector<char*> arguments;
  std::ranges::transform(command, std::back_inserter(arguments), [](std::string& word) { return word.data(); });
  arguments.push_back(nullptr);
  restore_inherited_signal_actions();
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  execvp(arguments[0], arguments.data());
  const int code = errno;
  [[maybe_unused]] const ssize_t written = write(failure.get(), &code, sizeof code);
  _exit(1);
}

// The watcher's side of the job's output: the files, and the copies that the relay makes of the channels.
class OutputReader {
 public:
  explicit OutputReader(JobOutput& output) : files_(std::move(output.files)) {
    for (const Channel& channel : output.channels) {
      copies_.emplace_back(name_of(channel.streams), channel.copy);
    }
  }

  void read(const OutputSink& sink) {
    constexpr off_t kMostAtOnce = off_t{32} << 20U;
    for (OutputFile& file : files_) {
      file.read_added(kMostAtOnce, [&](std::string_view bytes, bool follows_gap) {
        sink({name_of(file.streams), bytes, follows_gap});
      });
    }
    for (auto& [name, copy] : copies_) {
      if (const bool follows_gap = copy.fetch(buffer_); follows_gap || !buffer_.empty()) {
        sink({name, buffer_, follows_gap});
      }
    }
  }

 private:
  static std::string_view name_of(const std::vector<int>& streams) {
    if (streams.size() > 1) {
      return "output";
    }
    if (streams.front() == STDOUT_FILENO) {
      return "stdout";
    }
    return "stderr";
  }

  std::vector<OutputFile> files_;
  std::vector<std::pair<std::string_view, OutputRing>> copies_;
  std::string buffer_;
};

// The job's status comes through `news` as soon as it has ended. That pipe closes when its output has been passed on.
[[noreturn]] void become_watcher(JobLink link, const Fd& news, const std::function<void(const JobLink&)>& watch) {
  // The streams are the job's: a program that writes to it, or reads from it, must see it go.
  const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  dup2(null.get(), STDIN_FILENO);
  std::optional<int> status;
  link.await_end = [&](TimePoint until) {
    if (status) {
      return true;
    }
    pollfd watched{news.get(), POLLIN};
    if (poll(&watched, 1, milliseconds_until(until)) <= 0) {
      return false;
    }
    if (int number = 0; read(news.get(), &number, sizeof number) == sizeof number) {
      status = number;
    }
    return true;
  };
  link.exit_status = [&] { return status; };
  link.await_output = [&] {
    if (pollfd watched{news.get(), POLLIN}; status) {
      TEMP_FAILURE_RETRY(poll(&watched, 1, -1));
    }
  };
  try {
    watch(link);
  } catch (const std::exception& error) {
    log::error("{}; the job goes on unwatched", error.what());
  }
  reap_children(150ms);
  std::quick_exit(0);
}

struct HelperEnd {
  std::optional<int> status;  // absent if it still runs
  bool was_interrupted = false;
};

// A signal from a person or a scheduler cuts the wait to a last moment.
HelperEnd await_helper(Children& children, pid_t pid, Duration timeout) {
  TimePoint deadline = Clock::now() + timeout;
  HelperEnd end;
  while (pid > 0 && !children.status_of(pid)) {
    if (Clock::now() >= deadline) {
      return end;
    }
    if (const int number = await_signal(all_signals(), deadline); number == SIGINT || number == SIGTERM) {
      end.was_interrupted = true;
      deadline = std::min(deadline, Clock::now() + 1s);
    }
  }
  end.status = pid > 0 ? children.status_of(pid) : 0;
  return end;
}

// A job that exits would have waited for a slow reader, and our end may end a container with the relay in it.
// Beyond that, the relay stays for as long as something that the job left behind writes.
void await_relay(Children& children, pid_t relay, int job_status, const SharedBoard& board) {
  HelperEnd end = await_helper(children, relay, 2s);
  while (!end.status && !end.was_interrupted && WIFEXITED(job_status) && !board.output_is_delivered) {
    end = await_helper(children, relay, 100ms);
  }
}

void await_watcher(Children& children, pid_t watcher) {
  const std::optional<int> status = await_helper(children, watcher, 30s).status;
  if (!status) {
    kill(watcher, SIGKILL);
  }
  // The watcher may hang because nobody reads standard error.
  pollfd errors{STDERR_FILENO, POLLOUT};
  if ((watcher < 0 || status != 0) && poll(&errors, 1, 0) > 0) {
    log::warning("gpusleuth's watcher {}, so there may be no report; the job was not affected",
                 status ? "failed" : "does not finish");
  }
}

// Such a shell controls its jobs through standard error, which must then be the real terminal.
bool is_interactive_shell(const std::vector<std::string>& command) {
  const std::string& program = command.front();
  return isatty(STDIN_FILENO) != 0 &&
         is_one_of(program.substr(program.rfind('/') + 1), "sh bash dash zsh ksh fish tcsh") &&
         std::ranges::all_of(std::span(command).subspan(1),
                             [](const std::string& word) { return word.starts_with('-'); });
}

}  // namespace

Result<int> launch(const std::vector<std::string>& command, const Pattern* steps,
                   const std::function<void(const JobLink&)>& watch) {
  static SharedBoard unshared;
  // NOLINTNEXTLINE(misc-const-correctness): the board is built in it
  void* memory = mmap(nullptr, sizeof(SharedBoard), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  SharedBoard& board = memory == MAP_FAILED ? unshared : *new (memory) SharedBoard();
  const sigset_t blocked = all_signals();
  sigset_t original;
  sigprocmask(SIG_BLOCK, &blocked, &original);
  Children children;
  const pid_t witness = start_signal_witness(children, board);

  JobOutput output = is_interactive_shell(command) ? JobOutput() : open_job_output(steps != nullptr);
  Pipe job_runs = pipe_or_none();
  const bool needs_relay = !output.channels.empty() || (steps != nullptr && !output.files.empty());
  const pid_t relay = needs_relay && job_runs.reader ? children.start() : -1;
  if (relay == 0) {
    job_runs.writer = Fd();
    close(STDIN_FILENO);
    run_relay(std::move(output), steps, job_runs.reader, board);
  }
  if (relay < 0) {
    output.channels.clear();
  }

  Pipe failure = pipe_or_none();
  const pid_t job = children.start();
  if (job == 0) {
    become_job(command, output, original, failure.writer);
  }
  int code = job < 0 ? errno : 0;
  OutputReader output_reader(output);
  output = {};
  failure.writer = Fd();
  if (job < 0 || read(failure.reader.get(), &code, sizeof code) == sizeof code) {
    log::error("cannot run {}: {}", command.front(), std::strerror(code));
    if (code == ENOENT) {
      return 127;
    }
    return 126;
  }

  Pipe news = pipe_or_none();
  AccessSockets access = make_access_sockets();
  const pid_t launcher = getpid();
  const pid_t watcher = children.start();
  if (watcher == 0) {
    job_runs.writer = Fd();
    news.writer = Fd();
    access.server = Fd();
    JobLink link{.pid = static_cast<unsigned>(job),
                 .launcher = static_cast<unsigned>(launcher),
                 .helpers = {static_cast<unsigned>(witness), static_cast<unsigned>(relay)},
                 .access = std::make_shared<ProcessAccess>(std::move(access.client))};
    if (steps != nullptr) {
      link.steps = [&] { return std::optional(board.steps.load()); };
    }
    link.read_output = [&](const OutputSink& sink) { output_reader.read(sink); };
    link.note_end_for_hang = [&] { board.is_ended_for_hang = true; };
    become_watcher(std::move(link), news.reader, watch);
  }
  access.client = Fd();
  serve_process_access(std::move(access.server));
  // Whoever writes to the job must notice when the job stops reading.
  close(STDIN_FILENO);
  int status = pass_signals_until_end(children, job, watcher, board);
  if (board.is_ended_for_hang) {
    status = W_EXITCODE(kHangStatus, 0);
  }
  const int told = shell_status(status);
  [[maybe_unused]] const ssize_t written = write(news.writer.get(), &told, sizeof told);
  job_runs.writer = Fd();
  if (witness > 0 && !children.status_of(witness)) {
    kill(witness, SIGKILL);
    await_helper(children, witness, 1s);
  }
  await_relay(children, relay, status, board);
  news.writer = Fd();
  await_watcher(children, watcher);
  return end_like(status);
}

Result<JobLink> attach(unsigned pid) {
  const Folder process(fmt::format("/proc/{}", pid));
  // The start time tells it from a later process with its number.
  const auto identity = [process]() -> std::optional<double> {
    const auto stat = read_process_stat(process);
    if (stat && stat->state != 'Z') {
      return stat->started;
    }
    return std::nullopt;
  };
  if (!identity()) {
    return fail("there is no process {}", pid);
  }
  sigset_t signals = signal_set({SIGINT, SIGTERM});
  // Under nohup the watching outlasts the terminal.
  if (struct sigaction action{}; sigaction(SIGHUP, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
    sigaddset(&signals, SIGHUP);
  }
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return JobLink{.pid = pid, .await_end = [=, first = identity()](TimePoint until) {
                   return await_signal(signals, until) > 0 || identity() != first;
                 }};
}

}  // namespace gpusleuth
