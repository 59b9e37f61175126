#include "formats/paste/own_report.hpp"

#include "base/strings/pattern.hpp"

namespace gpusleuth::paste {

bool OwnReportFilter::is_report_line(std::string_view line) {
  // Below the headline, the text of every line starts in one column, after a label or none.
  constexpr size_t kColumn = 9;
  static const Pattern headline("^(?:WARNING  |CRITICAL  )(?:your code|this node|your code or this node): ");
  static const Pattern label("^(?:(?:  )?[A-Za-z]+)? +");
  if (is_inside_ && label.find(line)[0].size() >= kColumn) {
    return true;
  }
  is_inside_ = (line.starts_with("WARNING  ") || line.starts_with("CRITICAL  ")) && headline.find(line);
  return is_inside_;
}

}  // namespace gpusleuth::paste
