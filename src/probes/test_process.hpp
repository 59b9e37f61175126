#pragma once

#include <optional>

#include "base/system/child_process.hpp"
#include "base/system/fd.hpp"
#include "probes/command_lines.hpp"

namespace gpusleuth {

// After this call, the first SIGINT, SIGTERM or SIGHUP no longer ends the process, so that running tests can be stopped
// cleanly. A second signal of the same kind does end it.
void catch_interruptions();

// The number of the signal that was caught, or 0 if there was none. Any thread may call it.
int interruption();

// The process of a running test, and its output. Its standard input stays open until stop() is called or we die, which
// is how a guarded() command knows when to end. Only one thread may use it.
class TestProcess {
 public:
  // `grace` is how long stop() lets a guarded command end by itself before it is killed. Fails if it cannot be started.
  static Result<TestProcess> start(const Arguments& command, Duration grace);

  // Reads what it has printed, waiting up to 10 ms for more. Call it in a loop.
  bool has_ended();

  // Ends it. This blocks for at most the grace time and 2 s more.
  void stop();

  // Standard output and standard error together, up to 16 MiB.
  [[nodiscard]] const std::string& output() const { return output_; }
  [[nodiscard]] Duration silent_for() const { return Clock::now() - last_output_; }
  [[nodiscard]] int exit_status() const { return child_.exit_status(); }

 private:
  TestProcess(ChildProcess child, Fd input, Fd reader, Duration grace)
      : child_(std::move(child)), input_(std::move(input)), reader_(std::move(reader)), grace_(grace) {}

  // Returns whether there may be more to read.
  bool read(Duration timeout);

  ChildProcess child_;
  Fd input_;
  Fd reader_;
  Duration grace_;
  std::string output_;
  TimePoint last_output_ = Clock::now();
};

}  // namespace gpusleuth
