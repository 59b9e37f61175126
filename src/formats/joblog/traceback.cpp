#include "formats/joblog/traceback.hpp"

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "base/text.hpp"

namespace gpusleuth::joblog {
namespace {

constexpr size_t kLongestPath = 400;
// Other processes' lines can land inside a traceback, but after so many it has ended without an exception.
constexpr size_t kMostStrayLines = 200;
constexpr size_t kLinesAfterInterleaving = 30;

size_t indent_of(std::string_view text) { return std::min(text.find_first_not_of(" \t"), text.size()); }

bool is_box_drawing(std::string_view text) {
  return text.starts_with("│") || text.starts_with("╰") || text.starts_with("╭");
}

// Where Python itself starts a program or a child process. A SyntaxError's frame has no function.
bool is_program_start(const CodeLocation& frame) {
  return frame.function.empty() || is_one_of(frame.function, "<module> _run_module_as_main");
}

// From the groups of these numbers.
CodeLocation frame_of(const Match& match, size_t file, size_t line, size_t function) {
  return {std::string(match[file].substr(0, kLongestPath)), match.whole(line).value_or(0),
          std::string(match[function].substr(0, kLongestPath))};
}

}  // namespace

StackSummary TracebackParser::release_stack() {
  is_in_other_thread_ = false;
  if (is_interleaved_ && stack_.frames > 0 && !stack_.is_innermost_first && !user_frames_.empty()) {
    stack_.location = user_frames_.back();
  }
  return std::exchange(stack_, {});
}

void TracebackParser::add_frame(CodeLocation frame) {
  constexpr size_t kMostFunctionBytes = 2000;
  constexpr size_t kMostUserFrames = 64;
  lines_since_frame_ = 0;
  if (is_in_other_thread_) {
    return;
  }
  if (stack_.frames++ == 0) {
    stack_.starts_at_top = is_program_start(frame);
  }
  if (stack_.functions.size() > kMostFunctionBytes) {
    stack_.functions.erase(0, kMostFunctionBytes / 2);
  }
  stack_.functions += fmt::format(" {} ", frame.function);
  if (!is_user_code(frame.file)) {
    return;
  }
  if (user_frames_.size() < kMostUserFrames && std::ranges::count(user_frames_, frame) == 0) {
    user_frames_.push_back(frame);
  }
  if (stack_.script.empty()) {
    stack_.script = frame.file;
  }
  if (!stack_.is_innermost_first || !stack_.location) {
    stack_.location = std::move(frame);
  }
}

// rich draws a box around its frames, and wraps a long path anywhere.
bool TracebackParser::parse_boxed_frame(std::string_view text) {
  static const Pattern boxed(R"(^│ (\S+(?: in)?(?: \S+)?) *│$)");
  static const Pattern frame(R"(^(\S+):(\d+) ?in ?(\S*)$)");
  const Match piece = text.starts_with("│") ? boxed.find(text) : Match();
  if (!piece || boxed_frame_.size() > kLongestPath) {
    boxed_frame_.clear();
    return false;
  }
  if (const Match match = frame.find(boxed_frame_.append(piece[1]))) {
    add_frame(frame_of(match, 1, 2, 3));
    boxed_frame_.clear();
  }
  return true;
}

bool TracebackParser::parse_frame(std::string_view text) {
  static const Pattern plain(R"re(File "([^"]+)", line (\d+)(?:(,?) in ([\w<>.]{1,200}))?)re");
  static const Pattern of_ipython(R"(^(?:File|Cell) (\S+(?: ?\[\d+\])?)(?::|, line )(\d+)(?:, in ([\w<>.]+).*)?$)");
  static const Pattern of_flight_recorder(R"(^#\d+ (\S+) from (\S+):(\d+)$)");
  // A message may quote a whole traceback on one line, with its line breaks escaped.
  if (contains(text, "File \"") && !contains(text, "\\n  File")) {
    const std::vector<Match> frames = plain.find_all(text);
    for (const Match& match : frames) {
      stack_.is_innermost_first = stack_.is_innermost_first || (match[3].empty() && !match[4].empty());
      add_frame(frame_of(match, 1, 2, 4));
    }
    if (!frames.empty()) {
      const std::string_view before = text.substr(0, static_cast<size_t>(frames.front()[0].data() - text.data()));
      prefix_ = before.substr(0, before.find_last_not_of(" \t") + 1);
      frame_indent_ = before.size() - prefix_.size();
    }
    return !frames.empty();
  }
  const std::string_view content = trim(text);
  if (const Match match = contains_any(content.substr(0, 5), "File |Cell ") ? of_ipython.find(content) : Match()) {
    add_frame(frame_of(match, 1, 2, 3));
  } else if (const Match recorded = content.starts_with('#') ? of_flight_recorder.find(content) : Match()) {
    stack_.is_innermost_first = true;
    add_frame(frame_of(recorded, 2, 3, 1));
  } else if (!stack_.has_header || !parse_boxed_frame(content)) {
    return false;
  }
  prefix_.clear();
  frame_indent_ = indent_of(text);
  return true;
}

// The prefix may differ in its digits, as a time does.
std::string_view TracebackParser::without_learnt_prefix(std::string_view text) const {
  const bool has_it = text.size() >= prefix_.size() &&
                      std::equal(prefix_.begin(), prefix_.end(), text.begin(),
                                 [](char want, char c) { return want == c || (is_digit(want) && is_digit(c)); });
  if (has_it) {
    return text.substr(prefix_.size());
  }
  return text;
}

std::string_view TracebackParser::find_exception(std::string_view text, bool follows_stack) const {
  static const Pattern usual(
      R"(^(?:[A-Za-z_][\w<>]*\.)*(?:\w*(?:Error|Exception)(?:\([\w.]+\))?|KeyboardInterrupt|SystemExit|StopIteration)(?:: .*|:|\(["'].*["']\))?$)");
  // Its name need not end in Error. Then it has a module, or is written like a class.
  static const Pattern unusual(
      R"(^(?:(?:[A-Za-z_][\w<>]*\.)+(?:_?[A-Z]\w*|\w*error|timeout)|_?[A-Z]+[a-z0-9]+(?:[A-Z]+[a-z0-9]*)+)(?:: .*|:)?$)");
  static const Pattern one_word(R"(^[A-Z][a-z]{2,}(?:: .*)?$)");
  static const Pattern glued(R"((?:[a-z_]\w*\.)*[A-Z]\w*(?:Error|Exception): .*)");
  if (contains_any(text, "Error|Exception|Interrupt|Exit|StopIt") && usual.find(text)) {
    return text;
  }
  if (stack_.frames == 0 || stack_.is_innermost_first) {
    return {};
  }
  const std::string_view name = cut(text, ":").first;
  if (follows_stack && !name.ends_with("Warning") &&
      (unusual.find(text) ||
       (stack_.has_header && one_word.find(text) && !is_one_of(name, "Epoch Step Iter Iteration Loss Training")))) {
    return text;
  }
  return glued.find(text)[0];
}

TracebackParser::Result TracebackParser::parse(std::string_view text) {
  if (contains(text, "(most recent call ") && !contains(text, "\\n  File")) {
    // faulthandler prints every thread, and marks the one that crashed.
    if (contains(text, "Thread 0x")) {
      is_in_other_thread_ = stack_.frames > 0;
    } else {
      is_interleaved_ = is_interleaved_ || (stack_.has_header && lines_since_frame_ == 0 && !contains(text, "Error: "));
      release_stack();
    }
    stack_.has_header = contains(text, "Traceback (");
    lines_since_frame_ = 0;
    parse_frame(text);
    return {Part::stack};
  }
  if (contains_any(text, "During handling of the above exc|The above exception was the direct")) {
    return {Part::link};
  }
  if (parse_frame(text)) {
    return {Part::stack};
  }
  const bool is_open = stack_.frames > 0;
  if (is_open) {
    text = without_learnt_prefix(text);
  }
  const bool follows_stack = is_open && lines_since_frame_ == 0;
  const std::string_view content = trim(text);
  if (is_open && (content.empty() || is_box_drawing(content) || content.starts_with("[Previous line") ||
                  (follows_stack && (indent_of(text) > frame_indent_ || content.starts_with("--"))))) {
    return {Part::stack};
  }
  if (const std::string_view exception = find_exception(content, follows_stack); !exception.empty()) {
    return {Part::exception, exception};
  }
  // An indented line may be another process's line of source.
  if (is_interleaved_ && indent_of(text) > 0) {
    return {};
  }
  if (++lines_since_frame_ > kMostStrayLines && is_open) {
    release_stack();
  }
  if (lines_since_frame_ > kLinesAfterInterleaving || (!is_interleaved_ && !is_open)) {
    is_interleaved_ = false;
    user_frames_.clear();
  }
  return {};
}

}  // namespace gpusleuth::joblog
