#pragma once

#include <optional>

#include "base/system/child_process.hpp"
#include "base/system/fd.hpp"
#include "probes/command_lines.hpp"

namespace gpusleuth {

// From this call on, the first SIGINT, SIGTERM or SIGHUP only sets what interruption() gives.
void catch_interruptions();
int interruption();

// A test at work. Its standard input stays open until it is stopped, or until we die.
class TestProcess {
 public:
  // `grace` is how long a guarded command may take to stop.
  static Result<TestProcess> start(const Words& command, Duration grace);

  // Gathers output for a moment.
  bool has_ended();

  void stop();

  [[nodiscard]] const std::string& output() const { return output_; }
  [[nodiscard]] Duration silent_for() const { return Clock::now() - last_output_; }
  [[nodiscard]] int exit_status() const { return child_.exit_status(); }

 private:
  TestProcess(ChildProcess child, Fd input, Fd reader, Duration grace)
      : child_(std::move(child)), input_(std::move(input)), reader_(std::move(reader)), grace_(grace) {}

  bool read(Duration patience);

  ChildProcess child_;
  Fd input_;
  Fd reader_;
  Duration grace_;
  std::string output_;
  TimePoint last_output_ = Clock::now();
};

}  // namespace gpusleuth
