#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace gpusleuth {

// A child in a process group of its own, which dies with the thread that started it.
// No call here waits for it: a process inside a stuck driver outlives SIGKILL.
class ChildProcess {
 public:
  // Descriptors to give the child; /dev/null stands in for those left out.
  struct Streams {
    int input = -1;
    int output = -1;
    int error = -1;
  };

  // `program` is looked up on PATH; `arguments` starts with the name that the child sees.
  static Result<ChildProcess> start(const std::string& program, const std::vector<std::string>& arguments,
                                    Streams streams);

  ChildProcess(ChildProcess&& other) noexcept;
  ChildProcess& operator=(ChildProcess&& other) noexcept;
  ~ChildProcess();

  void kill() const;

  // Reaps the child if it has ended.
  bool has_ended();

  // As a shell gives it, once has_ended() has said so.
  [[nodiscard]] int exit_status() const { return exit_status_; }

  // Zero once the child is reaped, when its time has joined process_cpu_seconds().
  [[nodiscard]] double cpu_seconds() const;

 private:
  explicit ChildProcess(pid_t pid) : pid_(pid) {}

  pid_t pid_;
  int exit_status_ = 0;
};

// Holds killed children until they are gone, so that none stays a zombie.
class Graveyard {
 public:
  void bury(ChildProcess child);

  // How many refuse to die, after reaping the others.
  size_t lingering();

  [[nodiscard]] double cpu_seconds() const;

 private:
  std::vector<ChildProcess> children_;
};

// What $? would be, for a status from waitpid().
int shell_status(int wait_status);

// Before we exit. A container's first process often reaps nobody, and a probe would leave zombies at every run.
void reap_children(Duration patience);

}  // namespace gpusleuth
