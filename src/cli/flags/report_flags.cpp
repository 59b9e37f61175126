#include "cli/flags/report_flags.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "cli/flags/option_reader.hpp"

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

Result<ReportOptions> read_report_options(const Options& options, bool has_csv) {
  ReportOptions output;
  OptionReader reader(options);
  reader.read("report", output.file, [&](const std::string& name) { return parse_report_name(name, has_csv); });
  reader.read("csv", output.csv, parse_boolean);
  reader.read("json", output.json, parse_boolean);
  reader.read("verbose", output.verbose, parse_boolean);
  if (output.json && output.csv) {
    return fail("--json and --csv exclude each other");
  }
  return reader.status().map([&] { return output; });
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

Status write_report_file(const ReportOptions& output, const ReportForms& forms) {
  const auto& data = output.file.ends_with(".csv") ? forms.csv : forms.json;
  const auto& form = output.has_charts() ? forms.html : (output.file.ends_with(".md") ? forms.markdown : data);
  if (output.file.empty()) {
    return Status();
  }
  return write_file(output.file, form());
}

Status publish(const ReportOptions& output, const ReportForms& forms) {
  const auto& data = output.csv ? forms.csv : forms.json;
  return write_standard_output(output.json || output.csv ? data()
                                                         : forms.text(terminal_style(STDOUT_FILENO, output.verbose)))
      .and_then([&] { return write_report_file(output, forms); });
}

}  // namespace gpusleuth
