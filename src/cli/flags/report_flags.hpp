#pragma once

// The flags that choose a report's format, and the functions that print it.

#include <functional>

#include "cli/command.hpp"
#include "outputs/reports/report.hpp"

namespace gpusleuth {

inline constexpr Flag kJsonFlag{"json", "", "", "", "Print the report as JSON"};
inline constexpr Flag kReportFlag{"report", "", "", "FILE", "Also write the report to a .html, .json or .md file"};

struct ReportOptions {
  bool json = false;
  bool csv = false;
  bool verbose = false;
  std::string file;  // of --report; empty if there is none

  [[nodiscard]] bool has_charts() const { return file.ends_with(".html"); }
};

// Functions that render one report in each format. Only those that the user asked for are called.
struct ReportRenderers {
  std::function<std::string(const TextStyle&)> text;
  std::function<std::string()> json;
  std::function<std::string()> markdown;
  std::function<std::string()> html;
  std::function<std::string()> csv{};  // only for commands that offer CSV
};

// `has_csv` says that the command can write CSV.
Result<ReportOptions> read_report_options(const Options& options, bool has_csv = false);

// Chooses the colours and the width for this file descriptor. It honours $NO_COLOR and TERM=dumb.
TextStyle terminal_style(int stream, bool verbose);

// Writes the file of --report, in the format that its name ends in. It does nothing without that flag.
Status write_report_file(const ReportOptions& output, const ReportRenderers& renderers);

// Prints the report on standard output, and writes the file of --report.
Status publish(const ReportOptions& output, const ReportRenderers& renderers);

}  // namespace gpusleuth
