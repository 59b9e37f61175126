#pragma once

// Under Yama's ptrace_scope=1, Ubuntu's default, only an ancestor may look inside a process. The launcher is the job's
// ancestor, but must do nothing that can crash or hang. So it only opens the files in /proc that need that right, and
// the watcher reads them: the kernel checks the right to a process's memory when the file is opened.

#include <string>

#include "base/error.hpp"
#include "base/system/fd.hpp"

namespace gpusleuth {

// Opens the files under /proc/PID that need the right to trace the process. An error carries the errno of the open or
// the read, such as EACCES or ENOENT.
class ProcessAccess {
 public:
  // Uses this process's own rights.
  ProcessAccess() = default;

  // Uses the rights of the process that serves the other end of this socket. Call it from one thread only.
  explicit ProcessAccess(Fd socket) : socket_(std::move(socket)) {}

  // Opens /proc/PID/mem for reading. Reads return nothing once the process has called exec.
  [[nodiscard]] Result<Fd> open_memory(unsigned pid) const;

  // The text of /proc/PID/syscall: the call in which the main thread waits, and its arguments.
  [[nodiscard]] Result<std::string> read_system_call(unsigned pid) const;

 private:
  Fd socket_;
};

// Two connected sockets. Both are closed if the system has none to give.
struct AccessSockets {
  Fd server;
  Fd client;
};
AccessSockets make_access_sockets();

// Answers a ProcessAccess on a thread of its own, until the other end is closed. Call it after the last fork.
void serve_process_access(Fd socket);

}  // namespace gpusleuth
