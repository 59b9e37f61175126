#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace gpusleuth {

// Owns a child process, which runs in a process group of its own. The kernel kills the child when the thread that
// started it ends, and the destructor kills its whole group.
// No method waits for the child, because a process that is stuck in a driver survives SIGKILL. It is not thread-safe.
class ChildProcess {
 public:
  // The descriptors that become the child's standard streams. -1 means /dev/null. The caller still owns them.
  struct Streams {
    int input = -1;
    int output = -1;
    int error = -1;
  };

  // `program` is looked up on PATH, and `arguments` starts with argv[0]. It fails with errno as the code if the program
  // cannot be run; ENOENT means that it is not installed.
  static Result<ChildProcess> start(const std::string& program, const std::vector<std::string>& arguments,
                                    Streams streams);

  ChildProcess(ChildProcess&& other) noexcept;
  ChildProcess& operator=(ChildProcess&& other) noexcept;
  ~ChildProcess();

  // Sends SIGKILL to the child's process group, unless the child has been reaped.
  void kill() const;

  // Checks without blocking, and reaps the child if it has ended.
  bool has_ended();

  // What a shell would give as $?. Valid once has_ended() has returned true.
  [[nodiscard]] int exit_status() const { return exit_status_; }

  // The child's CPU time so far. It is 0 once the child is reaped, as process_cpu_seconds() then includes it.
  [[nodiscard]] double cpu_seconds() const;

 private:
  explicit ChildProcess(pid_t pid) : pid_(pid) {}

  pid_t pid_;
  int exit_status_ = 0;
};

// Holds killed children until they have ended, so that none stays a zombie. It is not thread-safe.
class ChildReaper {
 public:
  // Kills the child and keeps it for reaping.
  void kill_and_keep(ChildProcess child);

  // Reaps the children that have ended, and returns how many have not.
  size_t count_unreaped();

  // The CPU time of the children that are not reaped yet.
  [[nodiscard]] double cpu_seconds() const;

 private:
  std::vector<ChildProcess> children_;
};

// Turns a status from waitpid() into what a shell gives as $?: the exit code, or 128 plus the signal.
int shell_status(int wait_status);

// Reaps all children of this process, waiting at most `timeout` for them to end. Call it before exiting: a container's
// first process often reaps nobody, so every run of a probe would leave zombies.
void reap_children(Duration timeout);

}  // namespace gpusleuth
