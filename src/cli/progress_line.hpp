#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "base/clock.hpp"

namespace gpusleuth {

// On a terminal, once the work has lasted a second.
class ProgressLine {
 public:
  ~ProgressLine() { (void)std::fputs(shown_ ? "\r\x1b[K" : "", stderr); }

  void show(double share) {
    if (Clock::now() >= next_ && isatty(STDERR_FILENO) != 0) {
      (void)std::fputs(fmt::format("\rReading: {:.0f}%\x1b[K", 100 * share).c_str(), stderr);
      next_ = Clock::now() + 200ms;
      shown_ = true;
    }
  }

 private:
  TimePoint next_ = Clock::now() + 1s;
  bool shown_ = false;
};

}  // namespace gpusleuth
