#include "base/system/child_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <thread>

#include "base/clock.hpp"
#include "base/system/pipe.hpp"

namespace gpusleuth {
namespace {

// More descriptors than the agent ever has open.
constexpr int kMostDescriptors = 512;

// Runs between fork and exec in a threaded program, so it may not allocate or lock. If exec fails, it writes errno to
// the pipe `report`; on success that pipe is closed by the exec.
[[noreturn]] void exec_in_child(const char* program, char* const* argv, std::array<int, 3> streams, int report,
                                pid_t parent) {
  setpgid(0, 0);
  // A stop that was sent to the old group may be pending, and nobody would continue this one. SIGCONT cancels it.
  (void)raise(SIGCONT);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  (void)signal(SIGPIPE, SIG_DFL);

  // The descriptors are first moved above 2, so that one dup2() cannot overwrite the source of the next.
  for (int& stream : streams) {
    stream = fcntl(stream, F_DUPFD_CLOEXEC, 3);
  }
  for (size_t target = 0; target < streams.size(); ++target) {
    dup2(streams[target], static_cast<int>(target));
  }
  // Asio's sockets lack close-on-exec, and a child must not keep a client's connection open.
  for (int fd = 3; fd < kMostDescriptors; ++fd) {
    fcntl(fd, F_SETFD, FD_CLOEXEC);
  }
  if (getppid() == parent) {
    execvp(program, argv);
  }
  const int code = errno;
  [[maybe_unused]] const ssize_t written = write(report, &code, sizeof code);
  _exit(127);
}

}  // namespace

Result<ChildProcess> ChildProcess::start(const std::string& program, const std::vector<std::string>& arguments,
                                         Streams streams) {
  std::vector<std::string> strings = arguments;
  std::vector<char*> argv;
  argv.reserve(strings.size() + 1);
  for (std::string& argument : strings) {
    argv.push_back(argument.data());
  }
  argv.push_back(nullptr);

  const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  const auto fd_or_null = [&](int fd) { return fd >= 0 ? fd : null.get(); };
  auto ends = make_pipe();
  if (!ends) {
    return fail(ends.error());
  }
  auto& [report, report_writer] = *ends;

  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) {
    return fail_system("fork", errno);
  }
  if (pid == 0) {
    exec_in_child(program.c_str(), argv.data(),
                  {fd_or_null(streams.input), fd_or_null(streams.output), fd_or_null(streams.error)},
                  report_writer.get(), parent);
  }
  report_writer = Fd();
  int code = 0;
  if (read(report.get(), &code, sizeof code) == sizeof code) {
    waitpid(pid, nullptr, 0);
    return fail_system("cannot run " + program, code);
  }
  return ChildProcess(pid);
}

ChildProcess::ChildProcess(ChildProcess&& other) noexcept
    : pid_(std::exchange(other.pid_, 0)), exit_status_(other.exit_status_) {}

ChildProcess& ChildProcess::operator=(ChildProcess&& other) noexcept {
  std::swap(pid_, other.pid_);
  std::swap(exit_status_, other.exit_status_);

  return *this;
}

ChildProcess::~ChildProcess() { kill(); }

void ChildProcess::kill() const {
  if (pid_ > 0) {
    ::kill(-pid_, SIGKILL);
  }
}

bool ChildProcess::has_ended() {
  if (int status = 0; pid_ > 0 && waitpid(pid_, &status, WNOHANG) != 0) {
    exit_status_ = shell_status(status);
    pid_ = 0;
  }
  return pid_ == 0;
}

double ChildProcess::cpu_seconds() const {
  clockid_t clock{};
  timespec time{};
  if (pid_ == 0 || clock_getcpuclockid(pid_, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    return 0;
  }
  return to_seconds(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
}

int shell_status(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    return 128 + WTERMSIG(wait_status);
  }
  return WEXITSTATUS(wait_status);
}

void reap_children(Duration timeout) {
  const TimePoint deadline = Clock::now() + timeout;
  for (pid_t ended = 0; ended >= 0 && Clock::now() < deadline; ended = waitpid(-1, nullptr, WNOHANG)) {
    if (ended == 0) {
      std::this_thread::sleep_for(500us);
    }
  }
}

void ChildReaper::kill_and_keep(ChildProcess child) {
  child.kill();
  children_.push_back(std::move(child));
}

size_t ChildReaper::count_unreaped() {
  std::erase_if(children_, [](ChildProcess& child) { return child.has_ended(); });
  return children_.size();
}

double ChildReaper::cpu_seconds() const {
  double sum = 0;
  for (const ChildProcess& child : children_) {
    sum += child.cpu_seconds();
  }
  return sum;
}

}  // namespace gpusleuth
