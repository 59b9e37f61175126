#include "cli/flags/report_flags.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "cli/flags/option_reader.hpp"

namespace gpusleuth {
namespace {

Result<std::string> parse_report_name(const std::string& name, bool has_csv) {
  if (name.ends_with(".json") || name.ends_with(".md") || name.ends_with(".html")) {
    return name;
  }
  if (!has_csv) {
    return fail("the name '{}' must end in .html, .json or .md", name);
  }
  if (!name.ends_with(".csv")) {
    return fail("the name '{}' must end in .html, .json, .csv or .md", name);
  }
  return name;
}

std::string render_for_file(const std::string& name, const ReportRenderers& renderers) {
  if (name.ends_with(".html")) {
    return renderers.html();
  }
  if (name.ends_with(".md")) {
    return renderers.markdown();
  }
  if (name.ends_with(".csv")) {
    return renderers.csv();
  }
  return renderers.json();
}

std::string render_for_standard_output(const ReportOptions& output, const ReportRenderers& renderers) {
  if (output.csv) {
    return renderers.csv();
  }
  if (output.json) {
    return renderers.json();
  }
  return renderers.text(terminal_style(STDOUT_FILENO, output.verbose));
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

Status write_report_file(const ReportOptions& output, const ReportRenderers& renderers) {
  if (output.file.empty()) {
    return Status();
  }
  return write_file(output.file, render_for_file(output.file, renderers));
}

Status publish(const ReportOptions& output, const ReportRenderers& renderers) {
  return write_standard_output(render_for_standard_output(output, renderers)).and_then([&] {
    return write_report_file(output, renderers);
  });
}

}  // namespace gpusleuth
