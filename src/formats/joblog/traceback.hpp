#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/strings/shape_cache.hpp"
#include "model/jobs/code_location.hpp"

namespace gpusleuth::joblog {

// What is kept of a traceback's frames. Its size does not grow with their number.
struct StackSummary {
  size_t frames = 0;
  bool has_header = false;               // it began with "Traceback (most recent call last)"
  bool starts_at_top = false;            // it begins at the program's start, so nothing caught the exception
  bool is_innermost_first = false;       // as faulthandler and the flight recorder print it
  std::optional<CodeLocation> location;  // the innermost frame in the user's own code
  std::string script;                    // the first file of the user's own
  std::string functions;                 // the names of the latest frames, each between blanks
};

// What a line would be in a traceback, as far as the line alone shows. It holds for all lines of the same shape.
struct TracebackLine {
  struct Frame {
    TextSpan file;
    TextSpan line;
    TextSpan function;
    bool is_user_code = false;
    bool is_innermost_first = false;
  };

  // `text` has its indentation, and no prefixes.
  static TracebackLine of(std::string_view text);

  bool is_header = false;           // "Traceback (most recent call last):", or faulthandler's line for a thread
  bool is_link = false;             // "During handling of the above exception", and the like
  bool may_name_exception = false;  // it has a word such as "Error"
  std::vector<Frame> frames;        // more than one if several processes have printed into the line
  TextSpan prefix;    // what stands before the first frame's indentation, such as an unknown logger's time
  size_t indent = 0;  // of the first frame, after that prefix
};

// Follows the lines of one process through Python's tracebacks: plain ones, rich's, IPython's and exception groups.
// It recognises them also without a header, and behind a prefix that it has not seen before.
class TracebackParser {
 public:
  enum class Part : uint8_t {
    none,
    stack,      // a header, a frame or a line of source
    link,       // the line between two tracebacks, of which the first led to the second
    exception,  // the line that ends a traceback, or an exception's line that stands alone
  };

  struct Result {
    Part part = Part::none;
    std::string_view exception;  // its name and message; a view into the line
  };

  // `text` has its indentation, and no blanks at its end. `line` is TracebackLine::of() a text of that shape.
  Result parse(std::string_view text, const TracebackLine& line);

  // Returns the frames since the last call, and forgets them. Call it after each exception.
  StackSummary release_stack();

  // The frames of the traceback that is open now. There are none between tracebacks.
  [[nodiscard]] const StackSummary& stack() const { return stack_; }

 private:
  void start_stack(std::string_view header);
  bool parse_frames(std::string_view text, const TracebackLine& line);
  bool parse_boxed_frame(std::string_view text);
  void add_frame(std::string_view file, std::string_view line, std::string_view function, bool is_of_user);
  void count_stray_line(std::string_view text);
  [[nodiscard]] std::string_view without_frame_prefix(std::string_view text) const;
  [[nodiscard]] std::string_view find_exception(std::string_view text, const TracebackLine& line) const;

  StackSummary stack_;
  std::string frame_prefix_;         // what stood before the last frame
  size_t frame_indent_ = 0;          // of the last frame
  std::string boxed_frame_;          // the pieces so far of a frame that rich has wrapped
  size_t lines_since_frame_ = 0;     // counts only those that were no part of the stack
  bool is_in_other_thread_ = false;  // faulthandler has gone on to a thread that did not crash

  // Processes without prefixes may print one traceback at the same time. Then the innermost of the user's frames is
  // the last that is new, and not the last that is printed.
  bool is_interleaved_ = false;
  std::vector<CodeLocation> user_frames_;  // since the last ordinary output, in the order of their first printing
};

}  // namespace gpusleuth::joblog
