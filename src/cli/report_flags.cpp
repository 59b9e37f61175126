#include "cli/report_flags.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "cli/option_reader.hpp"

namespace gpusleuth {
namespace {

Result<std::string> parse_report_name(const std::string& name, bool has_csv) {
  if (!(has_csv && name.ends_with(".csv")) && !name.ends_with(".json") && !name.ends_with(".md") &&
      !name.ends_with(".html")) {
    return fail("the name '{}' must end in .html, .json{} or .md", name, has_csv ? ", .csv" : "");
  }
  return name;
}

}  // namespace

Result<ReportWishes> read_report_wishes(const Options& options, bool has_csv) {
  ReportWishes wishes;
  OptionReader reader(options);
  reader.read("report", wishes.file, [&](const std::string& name) { return parse_report_name(name, has_csv); });
  reader.read("csv", wishes.csv, parse_boolean);
  reader.read("json", wishes.json, parse_boolean);
  reader.read("verbose", wishes.verbose, parse_boolean);
  return wishes.json && wishes.csv ? fail("--json and --csv exclude each other")
                                   : reader.status().map([&] { return wishes; });
}

TextStyle terminal_style(int stream, bool verbose) {
  constexpr size_t kNarrowest = 60;
  constexpr size_t kWidest = 140;
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  TextStyle style{.verbose = verbose};
  style.colour = isatty(stream) != 0 && (no_colour == nullptr || *no_colour == '\0') &&
                 (terminal == nullptr || std::string_view(terminal) != "dumb");
  if (winsize size{}; ioctl(stream, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    style.width = std::clamp<size_t>(size.ws_col, kNarrowest, kWidest);
  }
  return style;
}

Status write_report_file(const ReportWishes& wishes, const ReportForms& forms) {
  const auto& data = wishes.file.ends_with(".csv") ? forms.csv : forms.json;
  const auto& form = wishes.has_charts() ? forms.html : (wishes.file.ends_with(".md") ? forms.markdown : data);
  return wishes.file.empty() ? Status() : write_file(wishes.file, form());
}

Status publish(const ReportWishes& wishes, const ReportForms& forms) {
  const auto& data = wishes.csv ? forms.csv : forms.json;
  return write_standard_output(wishes.json || wishes.csv ? data()
                                                         : forms.text(terminal_style(STDOUT_FILENO, wishes.verbose)))
      .and_then([&] { return write_report_file(wishes, forms); });
}

}  // namespace gpusleuth
