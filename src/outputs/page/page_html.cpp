#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "outputs/analysis/analysis_report.hpp"
#include "outputs/fleet/fleet_report.hpp"
#include "outputs/page/page.hpp"
#include "outputs/reports/report_json.hpp"

// What web/build.js has made. The assembler takes it in at once, where a C array would compile for seconds.
asm(".pushsection .rodata\n"
    "gpusleuth_page:\n"
    ".incbin \"" GPUSLEUTH_PAGE
    "\"\n"
    ".byte 0\n"
    ".popsection");
extern "C" __attribute__((visibility("hidden"))) const char gpusleuth_page[];  // NOLINT(modernize-avoid-c-arrays)

namespace gpusleuth {
namespace {

using Json = nlohmann::ordered_json;

std::string replaced(std::string_view text, char special, std::string_view by) {
  return join(split(text, special), by);
}

// Embeds a report in the page. `text` is shown by viewers that run no scripts, such as those of mail and tickets.
std::string page_with(const Json& report, std::span<const ChartData* const> timelines, const std::string& text) {
  std::vector<std::string> charts;
  for (const ChartData* timeline : timelines) {
    if (timeline != nullptr) {
      charts.push_back(timeline_as_json(*timeline));
    } else {
      charts.emplace_back("null");
    }
  }
  const std::string data = fmt::format(R"({{"version":"{}","saved":{},"timelines":[{}]}})", version(),
                                       compact_json(report), join(charts, ","));
  const auto [before, after] = cut(live_page(), "<!--data-->");
  // JSON has a < only inside strings, and without one no text can end the element.
  return fmt::format(R"({}<script id="data" type="application/json">{}</script><noscript><pre>{}</pre></noscript>{})",
                     before, replaced(data, '<', "\\u003c"),
                     replaced(replaced(valid_utf8(text), '&', "&amp;"), '<', "&lt;"), after);
}

}  // namespace

std::string_view live_page() { return static_cast<const char*>(gpusleuth_page); }

std::string live_fleet_page() { return page_with({{"kind", "fleet"}}, {}, "This page needs JavaScript."); }

std::string fleet_as_html(const FleetReport& fleet) {
  return page_with({{"kind", "fleet"}, {"fleet", fleet_tree_for_saved_page(fleet)}}, {}, fleet_as_text(fleet, {}));
}

std::string report_as_html(const Report& report) {
  return page_with({{"kind", "doctor"}, {"report", report_tree_for_page(report)}}, {},
                   report_as_text(report, {.verbose = true}));
}

std::string analysis_as_html(const Analysis& analysis, ProfileViews views) {
  return page_with({{"kind", "analysis"}, {"report", analysis_tree_for_page(analysis, views)}},
                   std::array{analysis.timeline.get()}, analysis_as_text(analysis, {.verbose = true}));
}

std::string comparison_as_html(const Analysis& before, const Analysis& after, ProfileViews views_before,
                               ProfileViews views_after) {
  Json rows = Json::array();
  for (const Change& change : changes_between(before, after)) {
    rows.emplace_back(change.cells());
  }
  return page_with({{"kind", "comparison"},
                    {"summary", comparison_line(before, after)},
                    {"changes", rows},
                    {"before", analysis_tree_for_page(before, views_before)},
                    {"after", analysis_tree_for_page(after, views_after)}},
                   std::array{before.timeline.get(), after.timeline.get()}, comparison_as_text(before, after, {}));
}

}  // namespace gpusleuth
