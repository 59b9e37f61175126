#pragma once

#include <string_view>

namespace gpusleuth::paste {

// Finds the report that `gpusleuth run` has appended to a job's log. It quotes the job's errors, which must not count
// twice.
class OwnReportFilter {
 public:
  // Every headline that can stand above such a quotation has one of these phrases, which bars separate.
  static constexpr std::string_view kPhrases = "  your code|  this node";

  // Call it for each line that is not blank, in order, with the line's indentation.
  bool is_report_line(std::string_view line);

  // Whether the last line belonged to a report, so that the next may too.
  [[nodiscard]] bool is_inside_report() const { return is_inside_; }

 private:
  bool is_inside_ = false;
};

}  // namespace gpusleuth::paste
