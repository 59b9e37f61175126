#pragma once

#include <optional>
#include <string_view>

#include "base/strings/shape_cache.hpp"
#include "formats/joblog/line_origin.hpp"
#include "formats/joblog/signature_match.hpp"
#include "formats/joblog/traceback.hpp"

namespace gpusleuth::joblog {

// What can be said of a line of a job's log without knowing the lines before it. It holds for every line that differs
// only in its digits, so JobLogParser works it out once for each shape of line.
class LineLayout {
 public:
  // One rank's line can be glued to the end of another's, or of a progress bar. If `may_split` is set, the layout
  // describes the first of them, and rest() gives the others.
  LineLayout(std::string_view line, bool may_split);

  // In these, `line` must have the shape of the line that the layout was made from. The results are views into it.
  [[nodiscard]] JobLine without_prefixes(std::string_view line) const;
  [[nodiscard]] std::string_view rest(std::string_view line) const { return rest_.in(line); }

  // In these, `text` is the text of without_prefixes(), trimmed.
  [[nodiscard]] bool shows_work(std::string_view text) const;
  [[nodiscard]] std::optional<SignatureMatch> signature(std::string_view text) const;
  [[nodiscard]] std::optional<double> time(std::string_view text) const;  // in Unix seconds, if it has a date

  // Whether a word such as "Warning" or "INFO" stands before `offset` in the text.
  [[nodiscard]] bool has_warning_before(size_t offset) const { return warning_end_ <= offset; }

  // What the text is, or looks like.
  struct Traits {
    TracebackLine traceback;
    bool is_progress_bar = false;
    bool is_script_text = false;     // a shell script's own line, as set -x and LSF echo it
    bool is_typical_of_job = false;  // only a job prints it, although it shows no work
    bool is_error = false;           // it calls itself an error
    bool is_closing_remark = false;  // it can follow a job's end, and is no sign that the job went on
    bool is_cpp_exception = false;   // it has the "what():" of an exception that nothing caught
    bool may_be_launcher_entry = false;
  };

  [[nodiscard]] const Traits& traits() const { return traits_; }

 private:
  void examine(std::string_view text);

  TextSpan text_;
  TextSpan rank_;
  TextSpan process_;
  TextSpan host_;
  TextSpan rest_;
  bool is_warning_ = false;

  Traits traits_;
  std::optional<bool> shows_work_;  // absent if it depends on the digits
  bool has_date_ = false;
  size_t warning_end_ = SIZE_MAX;

  bool signature_depends_on_digits_ = false;  // if not, the next three are the match
  const LogSignature* signature_ = nullptr;
  size_t signature_offset_ = 0;
  MatchSpans signature_groups_;
};

}  // namespace gpusleuth::joblog
