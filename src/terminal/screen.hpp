#pragma once

#include <termios.h>

#include <csignal>
#include <span>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/system/fd.hpp"

namespace gpusleuth {

// A piece of text in one colour. Its control characters never reach the terminal.
struct StyledText {
  enum class Tone : uint8_t { plain, bold, dim, good, warning, bad, accent, banner };
  std::string text;
  Tone tone = Tone::plain;
};
using Line = std::vector<StyledText>;

// How many terminal cells this valid UTF-8 text takes.
size_t width_of(std::string_view text);
// The longest start of the text that fits into `width` cells.
std::string clipped(std::string_view text, size_t width);

// The line as text for the terminal, cut to `width` cells, without a line end.
std::string draw_line(const Line& line, size_t width, bool colour);

// The terminal as a full screen. It is left as it was found on exit, on a signal, and while suspended.
// Make it before any other thread starts, so that all inherit its blocked signals.
class Screen {
 public:
  enum class Input : uint8_t { none, quit, up, down, page_up, page_down, home, end };
  struct Size {
    size_t width = 80;
    size_t height = 24;
  };

  explicit Screen(bool colour);
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  [[nodiscard]] static Size size();
  // Replaces the whole screen with these lines, and cuts off what does not fit.
  void draw(std::span<const Line> lines);

  // Waits for a key or a signal. Returns `none` after the timeout, and when the screen must be drawn again.
  Input wait(Duration timeout);

 private:
  void enter();
  void leave() const;
  Input handle_signal();

  bool colour_;
  termios original_{};
  Fd signals_;
  std::string drawn_;
};

}  // namespace gpusleuth
