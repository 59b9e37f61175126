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

size_t indent_of(std::string_view text) {
  return static_cast<size_t>(std::ranges::find_if(text, [](char c) { return c != ' ' && c != '\t'; }) - text.begin());
}

bool is_box_drawing(std::string_view text) {
  return text.starts_with("│") || text.starts_with("╰") || text.starts_with("╭");
}

// Whether Python itself starts a program or a child process in this function. A SyntaxError's frame has no function.
bool is_program_start(std::string_view function) {
  return function.empty() || is_one_of(function, "<module> _run_module_as_main");
}

// The three parts are views into `text`.
TracebackLine::Frame frame_in(std::string_view text, std::string_view file, std::string_view line,
                              std::string_view function) {
  file = file.substr(0, kLongestPath);
  return {{text, file}, {text, line}, {text, function.substr(0, kLongestPath)}, is_user_code(file)};
}

// Python's own form. faulthandler's differs only in having no comma before "in".
void find_plain_frames(std::string_view text, TracebackLine& line) {
  static const Pattern plain(R"re(File "([^"]+)", line (\d+)(?:(,?) in ([\w<>.]{1,200}))?)re");
  for (const Match& match : plain.find_all(text)) {
    if (line.frames.empty()) {
      const std::string_view before = text.substr(0, static_cast<size_t>(match[0].data() - text.data()));
      const std::string_view prefix = before.substr(0, before.find_last_not_of(" \t") + 1);
      line.prefix = {text, prefix};
      line.indent = before.size() - prefix.size();
    }
    line.frames.push_back(frame_in(text, match[1], match[2], match[4]));
    line.frames.back().is_innermost_first = match[3].empty() && !match[4].empty();
  }
}

// The forms of IPython and of the flight recorder.
void find_other_frame(std::string_view text, TracebackLine& line) {
  static const Pattern of_ipython(R"(^(?:File|Cell) (\S+(?: ?\[\d+\])?)(?::|, line )(\d+)(?:, in ([\w<>.]+).*)?$)");
  static const Pattern of_flight_recorder(R"(^#\d+ (\S+) from (\S+):(\d+)$)");
  const std::string_view content = trim(text);
  line.indent = indent_of(text);
  if (const Match match = of_ipython.find(content)) {
    line.frames.push_back(frame_in(text, match[1], match[2], match[3]));
  } else if (const Match recorded = of_flight_recorder.find(content)) {
    line.frames.push_back(frame_in(text, recorded[2], recorded[3], recorded[1]));
    line.frames.back().is_innermost_first = true;
  }
}

}  // namespace

TracebackLine TracebackLine::of(std::string_view text) {
  // A message may quote a whole traceback on one line, with its line breaks escaped.
  const bool is_quotation = contains(text, "\\n  File");
  TracebackLine line{
      .is_header = contains(text, "(most recent call ") && !is_quotation,
      .is_link = contains_any(text, "During handling of the above exc|The above exception was the direct"),
      .may_name_exception = contains_any(text, "Error|Exception|Interrupt|Exit|StopIt")};
  if (contains(text, "File \"") && !is_quotation) {
    find_plain_frames(text, line);
  } else {
    find_other_frame(text, line);
  }
  return line;
}

StackSummary TracebackParser::release_stack() {
  is_in_other_thread_ = false;
  if (is_interleaved_ && stack_.frames > 0 && !stack_.is_innermost_first && !user_frames_.empty()) {
    stack_.location = user_frames_.back();
  }
  return std::exchange(stack_, {});
}

void TracebackParser::add_frame(std::string_view file, std::string_view line, std::string_view function,
                                bool is_of_user) {
  constexpr size_t kMostFunctionBytes = 2000;
  constexpr size_t kMostUserFrames = 64;
  lines_since_frame_ = 0;
  if (is_in_other_thread_) {
    return;
  }
  if (stack_.frames++ == 0) {
    stack_.starts_at_top = is_program_start(function);
  }
  if (stack_.functions.size() > kMostFunctionBytes) {
    stack_.functions.erase(0, kMostFunctionBytes / 2);
  }
  stack_.functions += ' ';
  stack_.functions += function;
  stack_.functions += ' ';
  if (!is_of_user) {
    return;
  }
  CodeLocation frame{std::string(file), parse_number<unsigned>(line).value_or(0), std::string(function)};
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
  if (!text.starts_with("│")) {
    boxed_frame_.clear();
    return false;
  }
  const Match piece = boxed.find(text);
  if (!piece || boxed_frame_.size() > kLongestPath) {
    boxed_frame_.clear();
    return false;
  }
  if (const Match match = frame.find(boxed_frame_.append(piece[1]))) {
    const std::string_view file = match[1].substr(0, kLongestPath);
    add_frame(file, match[2], match[3].substr(0, kLongestPath), is_user_code(file));
    boxed_frame_.clear();
  }
  return true;
}

// Returns whether the line holds a frame, or a piece of one.
bool TracebackParser::parse_frames(std::string_view text, const TracebackLine& line) {
  for (const TracebackLine::Frame& frame : line.frames) {
    stack_.is_innermost_first = stack_.is_innermost_first || frame.is_innermost_first;
    add_frame(frame.file.in(text), frame.line.in(text), frame.function.in(text), frame.is_user_code);
  }
  if (line.frames.empty() && !(stack_.has_header && parse_boxed_frame(trim(text)))) {
    return false;
  }
  frame_prefix_ = line.prefix.in(text);
  frame_indent_ = line.indent;
  return true;
}

// The prefix may differ in its digits, as a time does.
std::string_view TracebackParser::without_frame_prefix(std::string_view text) const {
  const bool has_it = text.size() >= frame_prefix_.size() &&
                      std::equal(frame_prefix_.begin(), frame_prefix_.end(), text.begin(),
                                 [](char want, char c) { return want == c || (is_digit(want) && is_digit(c)); });
  if (has_it) {
    return text.substr(frame_prefix_.size());
  }
  return text;
}

// Returns the exception's name and message, or nothing if the line has none. The nearer the line is to a stack, the
// less it must look like an exception.
std::string_view TracebackParser::find_exception(std::string_view text, const TracebackLine& line) const {
  static const Pattern usual(
      R"(^(?:[A-Za-z_][\w<>]*\.)*(?:\w*(?:Error|Exception)(?:\([\w.]+\))?|KeyboardInterrupt|SystemExit|StopIteration)(?:: .*|:|\(["'].*["']\))?$)");
  // Its name need not end in Error. Then it has a module, or is written like a class.
  static const Pattern unusual(
      R"(^(?:(?:[A-Za-z_][\w<>]*\.)+(?:_?[A-Z]\w*|\w*error|timeout)|_?[A-Z]+[a-z0-9]+(?:[A-Z]+[a-z0-9]*)+)(?:: .*|:)?$)");
  static const Pattern one_word(R"(^[A-Z][a-z]{2,}(?:: .*)?$)");
  static const Pattern glued(R"((?:[a-z_]\w*\.)*[A-Z]\w*(?:Error|Exception): .*)");
  if (line.may_name_exception && usual.find(text)) {
    return text;
  }
  if (stack_.frames == 0 || stack_.is_innermost_first) {
    return {};
  }
  const std::string_view name = cut(text, ":").first;
  if (lines_since_frame_ == 0 && !name.ends_with("Warning") &&
      (unusual.find(text) ||
       (stack_.has_header && one_word.find(text) && !is_one_of(name, "Epoch Step Iter Iteration Loss Training")))) {
    return text;
  }
  if (!line.may_name_exception) {
    return {};
  }
  return glued.find(text)[0];
}

void TracebackParser::start_stack(std::string_view header) {
  if (contains(header, "Thread 0x")) {
    // faulthandler prints the thread that crashed as "Current thread", and the others like this.
    is_in_other_thread_ = stack_.frames > 0;
  } else {
    // A header in the middle of a stack comes from another process.
    if (stack_.has_header && lines_since_frame_ == 0 && !contains(header, "Error: ")) {
      is_interleaved_ = true;
    }
    release_stack();
  }
  stack_.has_header = contains(header, "Traceback (");
  lines_since_frame_ = 0;
}

// For a line that is no part of a traceback. After enough of them, what is remembered of the last one is dropped.
void TracebackParser::count_stray_line(std::string_view text) {
  // An indented line may be another process's line of source.
  if (is_interleaved_ && indent_of(text) > 0) {
    return;
  }
  const bool is_open = stack_.frames > 0;
  if (++lines_since_frame_ > kMostStrayLines && is_open) {
    release_stack();
  }
  if (lines_since_frame_ > kLinesAfterInterleaving || (!is_interleaved_ && !is_open)) {
    is_interleaved_ = false;
    user_frames_.clear();
  }
}

TracebackParser::Result TracebackParser::parse(std::string_view text, const TracebackLine& line) {
  if (line.is_header) {
    start_stack(text);
    parse_frames(text, line);
    return {Part::stack};
  }
  if (line.is_link) {
    return {Part::link};
  }
  if (parse_frames(text, line)) {
    return {Part::stack};
  }
  const bool is_open = stack_.frames > 0;
  if (is_open) {
    text = without_frame_prefix(text);
  }
  const std::string_view content = trim(text);
  if (is_open) {
    const bool is_source = lines_since_frame_ == 0 && (indent_of(text) > frame_indent_ || content.starts_with("--"));
    if (is_source || content.empty() || is_box_drawing(content) || content.starts_with("[Previous line")) {
      return {Part::stack};
    }
  }
  if (const std::string_view exception = find_exception(content, line); !exception.empty()) {
    return {Part::exception, exception};
  }
  count_stray_line(text);
  return {};
}

}  // namespace gpusleuth::joblog
