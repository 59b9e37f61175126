#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <optional>

#include "base/clock.hpp"
#include "base/strings/unicode.hpp"

namespace gpusleuth {

// Shows the progress of reading on one line of standard error, and erases that line when it is destroyed. It shows
// nothing unless standard error is a terminal and the work has lasted a second.
class ProgressLine {
 public:
  ~ProgressLine() {
    if (shown_) {
      (void)std::fputs("\r\x1b[K", stderr);
    }
  }

  // `share` is from 0 to 1.
  void show(double share) {
    if (is_due()) {
      print(fmt::format("Reading: {:.0f}%", 100 * share));
    }
  }

  // Without a share, as for a pipe, it shows the bytes so far.
  void show_file(std::string_view name, size_t bytes, std::optional<double> share) {
    // A line that wraps could not be drawn over.
    constexpr size_t kLongestName = 50;
    // A paste that is being typed must not be drawn over.
    constexpr size_t kFewestBytes = 1'000'000;
    if ((!share && bytes < kFewestBytes) || !is_due()) {
      return;
    }
    const std::string shown_name = printable(name.substr(name.size() - std::min(name.size(), kLongestName)));
    if (share) {
      print(fmt::format("Reading {}: {:.0f}%", shown_name, 100 * *share));
    } else {
      print(fmt::format("Reading {}: {} MB", shown_name, bytes / 1'000'000));
    }
  }

 private:
  [[nodiscard]] bool is_due() const { return is_terminal_ && Clock::now() >= next_; }

  void print(const std::string& text) {
    (void)std::fputs(fmt::format("\r{}\x1b[K", text).c_str(), stderr);
    next_ = Clock::now() + 200ms;
    shown_ = true;
  }

  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  TimePoint next_ = Clock::now() + 1s;
  bool shown_ = false;
};

}  // namespace gpusleuth
