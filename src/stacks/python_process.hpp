#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/system/fd.hpp"
#include "model/jobs/code_location.hpp"

namespace gpusleuth {

// Of a deeper stack, only this many of the innermost frames are read.
inline constexpr size_t kDeepestPythonStack = 2048;

struct PythonThread {
  // The kernel's id of the thread, as the process itself sees it. It is 0 before Python 3.11, which does not tell.
  // In a forked child, Python 3.11.0 still gives the id from before the fork.
  unsigned native_id = 0;
  bool is_main = false;              // in a forked child, the thread that forked
  std::vector<CodeLocation> frames;  // the innermost first; empty if the thread runs no Python code now
};

// What the main thread is doing at one moment.
struct MainThreadSample {
  std::vector<CodeLocation> frames;  // the innermost first
  bool holds_gil = false;            // else it waits, or runs native code that has released the lock
  bool is_collecting = false;        // the garbage collector runs, in any thread
};

// Reads the stacks of a running CPython 3.9 to 3.15 from outside. It never stops the process or writes to it.
// A call that lasts only a few microseconds is counted as the line that made it.
// An object keeps caches, so keep it between samples, and use it from one thread at a time.
//
// Error::code tells the errors apart:
//   EPERM    We may not read the process. See how_to_allow_reading().
//   ENOEXEC  The process does not run Python. It still may later, after an exec or after it has loaded libpython.
//   ENOTSUP  It runs a version or a build of Python that we do not know.
//   ESRCH    The process has ended.
//   EAGAIN   The stack changed while it was read, or the interpreter is starting or ending. Try again.
class PythonProcess {
 public:
  // Opens /proc/PID/mem with rights that we may lack ourselves. It is called again after an exec.
  using MemoryOpener = std::function<Result<Fd>(unsigned pid)>;

  // Without an opener, or if it fails, the process is read with our own rights.
  static Result<PythonProcess> open(unsigned pid, MemoryOpener opener = {});

  PythonProcess(PythonProcess&& other) noexcept;
  PythonProcess& operator=(PythonProcess&& other) noexcept;
  ~PythonProcess();

  // The threads of the main interpreter, with the main thread first. Both reads follow the process through an exec.
  Result<std::vector<PythonThread>> read_threads();

  // Its cost does not grow with the number of threads.
  Result<MainThreadSample> read_main_thread();

  // The variables in the form of /proc/PID/environ, with the changes that the program has made since its start.
  Result<std::string> read_environment();

  // Such as "3.12", or "3.14t" for a free-threaded build.
  [[nodiscard]] std::string version() const;

 private:
  class Reader;
  explicit PythonProcess(std::unique_ptr<Reader> reader);

  std::unique_ptr<Reader> reader_;
};

// Whole sentences that say what keeps this process from reading others on this machine, and how to allow it.
std::string how_to_allow_reading();

}  // namespace gpusleuth
