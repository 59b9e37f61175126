#include "model/jobs/frame_role.hpp"

#include <algorithm>
#include <array>

#include "base/strings/pattern.hpp"

namespace gpusleuth {
namespace {

struct Row {
  FrameRole role;
  bool is_for_innermost;
  Pattern file;
  Pattern function;
  Pattern line;
};

size_t indent_of(std::string_view line) { return std::min(line.find_first_not_of(" \t"), line.size()); }

std::string_view code_of(std::string_view line) { return trim(cut(line, "#").first); }

// Whether source[header] starts a `while` loop whose whole body, source[inner], only sleeps or spins.
bool starts_waiting_loop(std::span<const std::string_view> source, size_t header, size_t inner) {
  static const Pattern loop(R"(^while\b(.*):\s*(.*)$)");
  static const Pattern clock(R"(time\(|monotonic|perf_counter|now\()");
  static const Pattern idles(R"(^(?:pass|continue|(?:\w+\.)?sleep\([^()]*\))$)");
  const Match match = loop.find(code_of(source[header]));
  if (!match || clock.find(match[1])) {
    return false;
  }
  if (!match[2].empty()) {
    return header == inner && idles.find(match[2]);
  }
  const auto body = source.subspan(header + 1);
  if (body.empty() || !idles.find(code_of(body.front()))) {
    return false;
  }
  const auto next = std::find_if(body.begin() + 1, body.end(), [](auto line) { return !code_of(line).empty(); });
  return next == body.end() || indent_of(*next) <= indent_of(source[header]);
}

}  // namespace

std::string_view describe_phase(FrameRole phase) {
  constexpr std::array<std::string_view, 8> kWords{
      "its start-up",  "a download",          "a checkpoint",         "a compilation",
      "an evaluation", "a wait for requests", "a wait for its input", "a wait for remote workers"};
  return kWords.at(static_cast<size_t>(phase) - static_cast<size_t>(FrameRole::startup));
}

FrameRole role_of(const CodeLocation& frame, bool is_innermost, std::string_view line) {
  static const std::array rows{
#define FRAME(role, file, function) Row{FrameRole::role, false, Pattern(file), Pattern(function), Pattern("")},
#define INNERMOST(role, file, function) Row{FrameRole::role, true, Pattern(file), Pattern(function), Pattern("")},
#define LINE(role, text) Row{FrameRole::role, true, Pattern(""), Pattern(""), Pattern(text)},
#include "model/jobs/frame_roles.inc"
#undef FRAME
#undef INNERMOST
#undef LINE
  };
  for (const Row& row : rows) {
    if ((is_innermost || !row.is_for_innermost) && row.file.find(frame.file) && row.function.find(frame.function) &&
        row.line.find(code_of(line))) {
      return row.role;
    }
  }
  return FrameRole::none;
}

bool is_in_waiting_loop(std::span<const std::string_view> source, unsigned line) {
  if (line == 0 || line > source.size()) {
    return false;
  }
  const size_t at = line - 1;
  return starts_waiting_loop(source, at, at) || (at > 0 && starts_waiting_loop(source, at - 1, at));
}

}  // namespace gpusleuth
