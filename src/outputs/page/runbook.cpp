#include "outputs/page/runbook.hpp"

#include "base/text.hpp"

asm(".pushsection .rodata\n"
    "gpusleuth_runbook:\n"
    ".incbin \"" GPUSLEUTH_RUNBOOK
    "\"\n"
    ".byte 0\n"
    ".popsection");
extern "C" __attribute__((visibility("hidden"))) const char gpusleuth_runbook[];  // NOLINT(modernize-avoid-c-arrays)

namespace gpusleuth {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>gpusleuth: runbook</title>
<style>
body { font: 1rem/1.5 system-ui, sans-serif; margin: 2rem 2rem 80vh; max-width: 48rem }
td { border-top: 1px solid gray; padding: 0.3rem 1rem 0.3rem 0; vertical-align: top }
tr:first-child td { border: 0; font-weight: bold }
</style>
<h1>Runbook</h1>
)";

// Code keeps its mark. A link becomes its text, since the pages that it leads to are not served.
std::string inline_html(std::string_view text) {
  std::string html;
  bool is_code = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '`') {
      is_code = !is_code;
      html += is_code ? "<code>" : "</code>";
    } else if (letter == '<') {
      html += "&lt;";
    } else if (letter == '&') {
      html += "&amp;";
    } else if (!is_code && text.substr(at).starts_with("](")) {
      at = std::min(text.find(')', at), text.size());
    } else if (is_code || letter != '[') {
      html += letter;
    }
  }
  return html;
}

std::string table_html(std::string_view block) {
  std::string html = "<table>";
  for (const std::string_view row : split_lines(block)) {
    if (row.starts_with("|-")) {
      continue;
    }
    html += "<tr>";
    for (const std::string_view cell : split(row.substr(1, row.size() - 2), '|')) {
      html += fmt::format("<td>{}</td>", inline_html(trim(cell)));
    }
    html += "</tr>";
  }
  return html + "</table>\n";
}

}  // namespace

// The runbook has only headings, paragraphs and tables, with a blank line between them.
std::string runbook_as_html() {
  constexpr std::string_view kHeading = "### ";
  std::string html(kHead);
  std::string_view rest = cut(gpusleuth_runbook, "\n## Runbook\n\n").second;
  while (!rest.empty()) {
    const auto [block, after] = cut(rest, "\n\n");
    if (block.starts_with(kHeading)) {
      const std::string_view alert = block.substr(kHeading.size());
      html += fmt::format("<h2 id=\"{}\">{}</h2>\n", lower_case(alert), alert);
    } else if (block.starts_with('|')) {
      html += table_html(block);
    } else {
      html += fmt::format("<p>{}</p>\n", inline_html(block));
    }
    rest = after;
  }
  return html;
}

}  // namespace gpusleuth
