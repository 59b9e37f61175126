#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/jobs/code_location.hpp"

namespace gpusleuth::joblog {

// What is kept of a traceback's frames. Its size does not grow with theirs.
struct StackSummary {
  size_t frames = 0;
  bool has_header = false;
  bool starts_at_top = false;       // it begins at the program's start, so nothing caught the exception
  bool is_innermost_first = false;  // as faulthandler and the flight recorder print it
  std::optional<CodeLocation> location;
  std::string script;
  std::string functions;
};

// Follows the lines of one process through Python's tracebacks: plain, rich's, IPython's and exception groups.
// It knows them by their shape, also without a header and behind a prefix that it has not seen before.
class TracebackParser {
 public:
  enum class Part : uint8_t {
    none,
    stack,      // a header, a frame or a line of source
    link,       // "During handling of the above exception" and its like
    exception,  // the line that ends a traceback, or an exception's line that stands alone
  };

  struct Result {
    Part part = Part::none;
    std::string_view exception;  // its name and message; a view into the line
  };

  // `text` has its indentation, and no blanks at its end.
  Result parse(std::string_view text);

  // The frames since the last call. Call it after each exception.
  StackSummary release_stack();

  [[nodiscard]] const StackSummary& stack() const { return stack_; }

 private:
  bool parse_frame(std::string_view text);
  bool parse_boxed_frame(std::string_view text);
  void add_frame(CodeLocation frame);
  [[nodiscard]] std::string_view without_learnt_prefix(std::string_view text) const;
  [[nodiscard]] std::string_view find_exception(std::string_view text, bool follows_stack) const;

  StackSummary stack_;
  std::string prefix_;       // what stood before the last frame
  std::string boxed_frame_;  // its pieces so far
  size_t frame_indent_ = 0;
  size_t lines_since_frame_ = 0;  // that were no part of the stack
  bool is_in_other_thread_ = false;

  // Processes without prefixes may print one traceback at the same time. Then the innermost of the user's frames is
  // the last that is new, and not the last that is printed.
  bool is_interleaved_ = false;
  std::vector<CodeLocation> user_frames_;  // since the last ordinary output, in the order of their first printing
};

}  // namespace gpusleuth::joblog
