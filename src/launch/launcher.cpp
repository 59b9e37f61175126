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
  for (const RelayedStream& channel : output.channels) {
    std::ranges::for_each(channel.streams, [&](int stream) { dup2(channel.job_end.get(), stream); });
  }
  // Python would otherwise buffer its output to a pipe or a file, and we would see the steps late.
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
    for (const RelayedStream& channel : output.channels) {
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

// Runs `watch` in the watcher process. The launcher writes the job's exit status to `status_pipe` as soon as the
// job has ended, and closes the pipe when the relay has delivered all output.
[[noreturn]] void become_watcher(JobLink link, const Fd& status_pipe,
                                 const std::function<void(const JobLink&)>& watch) {
  // Standard input belongs to the job. A program that writes to it must notice when the job is gone.
  if (const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC)); null) {
    dup2(null.get(), STDIN_FILENO);
  }
  std::optional<int> status;
  link.await_end = [&](TimePoint until) {
    if (status) {
      return true;
    }
    pollfd watched{status_pipe.get(), POLLIN};
    if (poll(&watched, 1, milliseconds_until(until)) <= 0) {
      return false;
    }
    if (int number = 0; read(status_pipe.get(), &number, sizeof number) == sizeof number) {
      status = number;
    }
    return true;
  };
  link.exit_status = [&] { return status; };
  link.await_output = [&] {
    if (pollfd watched{status_pipe.get(), POLLIN}; status) {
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

// Waits for a helper process to end. After SIGINT or SIGTERM it waits only one more second. A helper that was never
// started counts as having ended well.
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
  end.status = 0;
  if (pid > 0) {
    end.status = children.status_of(pid);
  }
  return end;
}

// Waits until the relay has delivered the job's output. The job alone would have waited for a slow reader too, and our
// exit may end a container with the relay in it. We do not wait for output from processes that the job left behind; the
// relay stays for those.
void await_relay(Children& children, pid_t relay, int job_status, const SharedJobState& shared) {
  HelperEnd end = await_helper(children, relay, 2s);
  while (!end.status && !end.was_interrupted && WIFEXITED(job_status) && !shared.output_is_delivered) {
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
                 status ? "failed" : "did not finish");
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

// If the kernel gives us no shared memory, the job still runs, and each process keeps a state of its own.
SharedJobState& make_shared_state() {
  static SharedJobState unshared;
  // NOLINTNEXTLINE(misc-const-correctness): the state is constructed in it
  void* memory = mmap(nullptr, sizeof(SharedJobState), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    return unshared;
  }
  return *new (memory) SharedJobState();
}

// Starts the relay if the output needs one, and returns its pid. Otherwise it returns -1, and the job writes directly.
pid_t start_relay(Children& children, JobOutput& output, const Pattern* steps, Pipe& job_runs, SharedJobState& shared) {
  const bool needs_relay = !output.channels.empty() || (steps != nullptr && !output.files.empty());
  pid_t relay = -1;
  if (needs_relay && job_runs.reader) {
    relay = children.start();
  }
  if (relay == 0) {
    job_runs.writer = Fd();
    close(STDIN_FILENO);
    run_relay(std::move(output), steps, job_runs.reader, shared);
  }
  if (relay < 0) {
    output.channels.clear();
  }
  return relay;
}

// Starts the job with the signal mask `mask`, and returns its pid. An error has the errno of fork() or exec().
Result<pid_t> start_job(Children& children, const std::vector<std::string>& command, const JobOutput& output,
                        const sigset_t& mask) {
  Pipe failure = pipe_or_none();
  const pid_t job = children.start();
  if (job == 0) {
    become_job(command, output, mask, failure.writer);
  }
  int code = errno;
  failure.writer = Fd();
  if (job < 0 || read(failure.reader.get(), &code, sizeof code) == sizeof code) {
    return fail_system("cannot run " + command.front(), code);
  }
  return job;
}

// Says why the job could not be started, and returns the exit status that a shell would give.
int report_failed_start(const std::string& program, const Error& error) {
  constexpr int kNotExecutable = 126;
  constexpr int kNotFound = 127;
  if (program.ends_with(".py") && access(program.c_str(), F_OK) == 0) {
    log::error("{}; to run a Python script, use: gpusleuth run -- python {}", error.message, program);
  } else {
    log::error("{}", error.message);
  }
  return error.code == ENOENT ? kNotFound : kNotExecutable;
}

}  // namespace

Result<int> launch(const std::vector<std::string>& command, const Pattern* steps,
                   const std::function<void(const JobLink&)>& watch) {
  SharedJobState& shared = make_shared_state();
  const sigset_t blocked = all_signals();
  sigset_t original;
  sigprocmask(SIG_BLOCK, &blocked, &original);

  // Start the helpers that the job depends on, and then the job.
  Children children;
  const pid_t witness = start_signal_witness(children, shared);
  JobOutput output;
  if (!is_interactive_shell(command)) {
    output = open_job_output(steps != nullptr);
  }
  Pipe job_runs = pipe_or_none();
  const pid_t relay = start_relay(children, output, steps, job_runs, shared);
  const Result<pid_t> job = start_job(children, command, output, original);
  OutputReader output_reader(output);
  output = {};
  if (!job) {
    return report_failed_start(command.front(), job.error());
  }

  // Start the watcher.
  Pipe status_pipe = pipe_or_none();
  AccessSockets access = make_access_sockets();
  const pid_t launcher = getpid();
  const pid_t watcher = children.start();
  if (watcher == 0) {
    job_runs.writer = Fd();
    status_pipe.writer = Fd();
    access.server = Fd();
    JobLink link{.pid = static_cast<unsigned>(*job),
                 .launcher = static_cast<unsigned>(launcher),
                 .helpers = {static_cast<unsigned>(witness), static_cast<unsigned>(relay)},
                 .access = std::make_shared<ProcessAccess>(std::move(access.client))};
    if (steps != nullptr) {
      link.steps = [&] { return std::optional(shared.steps.load()); };
    }
    link.read_output = [&](const OutputSink& sink) { output_reader.read(sink); };
    link.note_end_for_hang = [&] { shared.is_ended_for_hang = true; };
    become_watcher(std::move(link), status_pipe.reader, watch);
  }
  access.client = Fd();
  serve_process_access(std::move(access.server));
  // Whoever writes to the job must notice when the job stops reading.
  close(STDIN_FILENO);

  int status = pass_signals_until_end(children, *job, watcher, shared);
  if (shared.is_ended_for_hang) {
    status = W_EXITCODE(kHangStatus, 0);
  }

  // Tell the helpers that the job has ended, and wait for them.
  const int exit_status = shell_status(status);
  [[maybe_unused]] const ssize_t written = write(status_pipe.writer.get(), &exit_status, sizeof exit_status);
  job_runs.writer = Fd();
  if (witness > 0 && !children.status_of(witness)) {
    kill(witness, SIGKILL);
    await_helper(children, witness, 1s);
  }
  await_relay(children, relay, status, shared);
  status_pipe.writer = Fd();
  await_watcher(children, watcher);
  return end_like(status);
}

Result<JobLink> attach(unsigned pid) {
  const Folder process(fmt::format("/proc/{}", pid));
  // The start time distinguishes the job from a later process with the same pid.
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
