#include "outputs/analysis/analysis_report.hpp"
#include "outputs/reports/report_phrases.hpp"
#include "outputs/reports/text_page.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kIndent = 9;

std::string finding_title(const Analysis& analysis, const Finding& finding) {
  std::vector<std::string> who;
  if (analysis.report.hosts.size() > 1) {
    who.push_back(finding.host);
  }
  // A run has one job, which needs no naming.
  if (const std::string subject = finding.subject.to_text();
      !subject.empty() && (finding.subject.kind == "gpu" || analysis.command.empty())) {
    who.push_back(subject);
  }
  std::string title = finding.summary;
  if (!who.empty()) {
    title = fmt::format("{}: {}", join(who, ", "), title);
  }
  if (finding.count > 1) {
    title += fmt::format(", {:.0f} times", finding.count);
  }
  return fmt::format("{} [{}]", title, finding.full_id());
}

// What follows a finding's evidence.
Statements advice_on(const CauseIndex& causes, const Finding& finding, bool verbose) {
  Statements statements;
  for (const auto& [label, text] : job_statements(finding)) {
    statements.emplace_back(label, text);
  }
  if (const Cause* cause = causes.cause_of(finding)) {
    std::ranges::move(statements_on(*cause, verbose), std::back_inserter(statements));
  } else {
    statements.emplace_back("Fix", finding.action);
  }
  return statements;
}

class AnalysisPage : TextPage {
 public:
  explicit AnalysisPage(const TextStyle& chosen) : TextPage(chosen) {}

  std::string draw(const Analysis& analysis) {
    headline_of(analysis.report.verdict, verdict_line(analysis));
    if (analysis.seconds > 0 || analysis.exit_status.value_or(0) != 0) {
      labelled("", scope_of(analysis), kFaint);
    }
    draw_findings(analysis);
    const Statements statements = statements_on(analysis);
    if (!statements.empty()) {
      out += "\n";
    }
    for (const auto& [label, text] : statements) {
      labelled(label, text);
    }
    return std::move(out);
  }

  std::string draw(const Analysis& before, const Analysis& after) {
    paragraph("", 0, comparison_line(before, after), kBold);
    const std::vector<Change> changes = changes_between(before, after);
    size_t width = 24;
    for (const Change& change : changes) {
      width = std::max(width, change.label.size());
    }
    out += paint(fmt::format("\n{:{}}{:>12}{:>12}{:>14}", "", width, "Before", "After", "Change"), kFaint) + "\n";
    for (const Change& change : changes) {
      const auto cells = change.cells();
      out += fmt::format("{:{}}{:>12}{:>12}{:>14}", cells[0], width, cells[1], cells[2], cells[3]);
      out.erase(out.find_last_not_of(' ') + 1).append("\n");
    }
    out += "\n";
    for (const auto& [label, one] : {std::pair("Before", &before), std::pair("After", &after)}) {
      labelled(label, fmt::format("{}; {}", name_of(one->report.verdict), verdict_line(*one)));
      for (const auto& [kind, text] : statements_on(*one)) {
        if (kind == "Note" || kind == "Cost") {
          labelled("", text, kFaint);
        }
      }
    }
    return std::move(out);
  }

 private:
  void labelled(const std::string& label, std::string_view text, std::string_view colour = {}) {
    std::string lead = fmt::format("{:{}}", label, kIndent);
    if (!label.empty()) {
      lead = paint(lead, kBold);
    }
    paragraph(lead, kIndent, text, colour);
  }

  void draw_in_full(const Analysis& analysis, const CauseIndex& causes, const Finding& finding) {
    out += "\n";
    paragraph(badge(finding.severity), kIndent, finding_title(analysis, finding));
    for (const Evidence& evidence : finding.evidence) {
      labelled("", evidence.text);
    }
    for (const auto& [label, text] : advice_on(causes, finding, style.verbose)) {
      if (label.empty()) {
        labelled("", text);
      } else if (label == "Path") {
        labelled("  " + label, text, kFaint);
      } else {
        labelled("  " + label, text);
      }
    }
  }

  // Shows the first warning or critical finding of each kind in full, or the main cause if there is none. The other
  // alarms get one line each.
  void draw_findings(const Analysis& analysis) {
    constexpr size_t kMostInFull = 3;
    constexpr size_t kMostInBrief = 8;
    const std::vector<Finding>& findings = analysis.report.findings;
    const bool any_alarm = std::ranges::any_of(findings, [](const Finding& f) { return f.severity > Severity::info; });
    const CauseIndex causes(analysis);
    std::set<std::string> shown;
    std::vector<const Finding*> brief;
    for (const Finding& finding : findings) {
      const bool is_cause = finding.is_cause();
      const bool matters = finding.severity > Severity::info || (!any_alarm && is_cause && shown.empty());
      if (style.verbose || (matters && finding.caused_by.empty() && shown.size() < kMostInFull &&
                            shown.insert(finding.full_id()).second)) {
        draw_in_full(analysis, causes, finding);
      } else if ((finding.severity > Severity::info || !is_cause || finding.id == FindingId::cause_leak) &&
                 (finding.caused_by.empty() || finding.id == FindingId::gpu_frozen)) {
        brief.push_back(&finding);
      }
    }
    if (!brief.empty()) {
      out += "\n";
    }
    for (const Finding* finding : std::span(brief).first(std::min(brief.size(), kMostInBrief))) {
      paragraph(badge(finding->severity), kIndent, finding_title(analysis, *finding));
    }
    if (brief.size() > kMostInBrief) {
      labelled("", fmt::format("and {} more; --verbose shows all", brief.size() - kMostInBrief), kFaint);
    }
  }
};

std::string as_list(const Statements& statements) {
  std::string out = "\n";
  for (const auto& [label, text] : statements) {
    out += "- ";
    if (!label.empty()) {
      out += fmt::format("**{}.** ", label);
    }
    out += escape_markdown(text) + "\n";
  }
  return out;
}

}  // namespace

std::string analysis_as_text(const Analysis& analysis, const TextStyle& style) {
  return AnalysisPage(style).draw(analysis);
}

std::string comparison_as_text(const Analysis& before, const Analysis& after, const TextStyle& style) {
  return AnalysisPage(style).draw(before, after);
}

std::string analysis_as_markdown(const Analysis& analysis) {
  std::string out = fmt::format("# GPU job report\n\n**{}**: {}.\n\n", upper_case(name_of(analysis.report.verdict)),
                                escape_markdown(verdict_line(analysis)));
  if (!analysis.command.empty()) {
    out += escape_markdown(analysis.command) + ": ";
  }
  out += escape_markdown(scope_of(analysis)) + ".\n";
  out += as_list(statements_on(analysis));
  const CauseIndex causes(analysis);
  for (const Finding& finding : analysis.report.findings) {
    Statements statements;
    std::string label = "Evidence";
    for (const Evidence& evidence : finding.evidence) {
      statements.emplace_back(std::exchange(label, ""), evidence.text);
    }
    std::ranges::move(advice_on(causes, finding, true), std::back_inserter(statements));
    out += fmt::format("\n## {}: {}\n{}", name_of(finding.severity), escape_markdown(finding_title(analysis, finding)),
                       as_list(statements));
  }
  return out;
}

std::string comparison_as_markdown(const Analysis& before, const Analysis& after) {
  std::string out = fmt::format("# Before and after\n\n{}\n\n| | Before | After | Change |\n|---|---|---|---|\n",
                                comparison_line(before, after));
  for (const Change& change : changes_between(before, after)) {
    auto cells = change.cells();
    cells[0] = escape_markdown(cells[0]);
    out += fmt::format("| {} |\n", join(cells, " | "));
  }
  return out + as_list({{"Before", verdict_line(before)}, {"After", verdict_line(after)}});
}

}  // namespace gpusleuth
