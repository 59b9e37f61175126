#include "terminal/screen.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cwchar>

#include "base/files.hpp"
#include "base/strings/unicode.hpp"
#include "base/text.hpp"

namespace gpusleuth {
namespace {

// The alternate screen, no cursor, and no wrapping, in case a terminal counts a character's width otherwise.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeave = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";

// The bytes and the cells of the first character of valid UTF-8.
std::pair<size_t, size_t> first_character(std::string_view text) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (static_cast<unsigned char>(text.front()) < 0x80) {
    return {1, 1};
  }
  std::string_view rest = text;
  const char32_t code = consume_character(rest);
  const size_t bytes = text.size() - rest.size();
  const locale_t before = uselocale(unicode);
  const int cells = wcwidth(static_cast<wchar_t>(code));
  uselocale(before);
  // The C library does not know every character.
  if (cells < 0) {
    return {bytes, 1};
  }
  return {bytes, cells};
}

Screen::Input key_of(std::string_view typed) {
  using enum Screen::Input;
  constexpr std::array<std::pair<std::string_view, Screen::Input>, 6> kKeys{{
      {"\x1b[A|\x1bOA|k", up},
      {"\x1b[B|\x1bOB|j", down},
      {"\x1b[5~", page_up},
      {"\x1b[6~| ", page_down},
      {"\x1b[H|\x1bOH|\x1b[1~|g", home},
      {"\x1b[F|\x1bOF|\x1b[4~|G", end},
  }};
  if (typed == "\x1b" || contains(typed, "q")) {
    return quit;
  }
  const auto* key = std::ranges::find_if(kKeys, [&](const auto& entry) { return contains_any(typed, entry.first); });
  if (key != kKeys.end()) {
    return key->second;
  }
  return none;
}

}  // namespace

size_t width_of(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const auto [bytes, cells] = first_character(text);
    width += cells;
    text.remove_prefix(bytes);
  }
  return width;
}

std::string clipped(std::string_view text, size_t width) {
  size_t end = 0;
  while (end < text.size()) {
    const auto [bytes, cells] = first_character(text.substr(end));
    if (cells > width) {
      break;
    }
    width -= cells;
    end += bytes;
  }
  return std::string(text.substr(0, end));
}

std::string draw_line(const Line& line, size_t width, bool colour) {
  constexpr std::array kCodes{"", "1", "2", "32", "1;33", "1;31", "36", "1;7"};
  std::string out;
  for (const StyledText& span : line) {
    const std::string text = clipped(printable(span.text), width);
    width -= width_of(text);
    const bool coloured = colour && span.tone != StyledText::Tone::plain;
    if (coloured) {
      out += fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<size_t>(span.tone)), text);
    } else {
      out += text;
    }
  }
  out.erase(out.find_last_not_of(' ') + 1);
  return out;
}

Screen::Screen(bool colour) : colour_(colour) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH}) {
    sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  signals_ = Fd(signalfd(-1, &signals, SFD_CLOEXEC));
  tcgetattr(STDIN_FILENO, &original_);
  enter();
}

Screen::~Screen() { leave(); }

void Screen::enter() {
  termios keys = original_;
  keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  keys.c_cc[VMIN] = 1;
  keys.c_cc[VTIME] = 0;
  tcsetattr(STDIN_FILENO, TCSANOW, &keys);
  (void)write_standard_output(kEnter);
  drawn_.clear();
}

void Screen::leave() const {
  (void)write_standard_output(kLeave);
  tcsetattr(STDIN_FILENO, TCSANOW, &original_);
}

Screen::Size Screen::size() {
  winsize window{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 && window.ws_row > 0) {
    return Size{window.ws_col, window.ws_row};
  }
  return Size();
}

void Screen::draw(std::span<const Line> lines) {
  const Size room = size();
  std::string out;
  for (size_t row = 0; row < room.height; ++row) {
    out += fmt::format("\x1b[{};1H\x1b[2K", row + 1);
    if (row < lines.size()) {
      out += draw_line(lines[row], room.width, colour_);
    }
  }
  if (out != drawn_) {
    // Terminals that know this mode show the whole screen at once.
    (void)write_standard_output(fmt::format("\x1b[?2026h{}\x1b[?2026l", out));
    drawn_ = std::move(out);
  }
}

Screen::Input Screen::handle_signal() {
  signalfd_siginfo about{};
  if (read(signals_.get(), &about, sizeof about) <= 0) {
    return Input::quit;
  }
  const auto number = static_cast<int>(about.ssi_signo);
  drawn_.clear();
  if (number == SIGTSTP) {
    leave();
    (void)raise(SIGSTOP);
  }
  // At once, or the next drawing would land among the shell's lines.
  if (number == SIGTSTP || number == SIGCONT) {
    enter();
  }
  if (number == SIGTSTP || number == SIGCONT || number == SIGWINCH) {
    return Input::none;
  }
  return Input::quit;
}

Screen::Input Screen::wait(Duration timeout) {
  std::array<pollfd, 2> watched{{{signals_.get(), POLLIN}, {STDIN_FILENO, POLLIN}}};
  if (poll(watched.data(), watched.size(), static_cast<int>(timeout / 1ms)) <= 0) {
    return Input::none;
  }
  if (watched[0].revents != 0) {
    return handle_signal();
  }
  std::array<char, 64> typed{};
  const ssize_t size = read(STDIN_FILENO, typed.data(), typed.size());
  if (size > 0) {
    return key_of({typed.data(), static_cast<size_t>(size)});
  }
  return Input::quit;
}

}  // namespace gpusleuth
