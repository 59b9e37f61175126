#pragma once

// How a command's report reaches people.

#include <functional>

#include "cli/command.hpp"
#include "outputs/reports/report.hpp"

namespace gpusleuth {

inline constexpr Flag kJsonFlag{"json", "", "", "", "Print the report as JSON"};
inline constexpr Flag kReportFlag{"report", "", "", "FILE", "Also write it to a .html, .json or .md file"};

struct ReportOptions {
  bool json = false;
  bool csv = false;
  bool verbose = false;
  std::string file;

  [[nodiscard]] bool has_charts() const { return file.ends_with(".html"); }
};

struct ReportForms {
  std::function<std::string(const TextStyle&)> text;
  std::function<std::string()> json;
  std::function<std::string()> markdown;
  std::function<std::string()> html;
  std::function<std::string()> csv{};
};

Result<ReportOptions> read_report_options(const Options& options, bool has_csv = false);

TextStyle terminal_style(int stream, bool verbose);

// Does nothing where no file is wished for.
Status write_report_file(const ReportOptions& output, const ReportForms& forms);

// On standard output, and in the file.
Status publish(const ReportOptions& output, const ReportForms& forms);

}  // namespace gpusleuth
