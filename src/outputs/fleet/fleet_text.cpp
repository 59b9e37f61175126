#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/billing/owner.hpp"
#include "outputs/analysis/analysis_report.hpp"
#include "outputs/cost/cost_report.hpp"
#include "outputs/fleet/fleet_report.hpp"
#include "outputs/reports/report_phrases.hpp"
#include "outputs/reports/text_page.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kFleetIndent = 9;

using Findings = std::vector<const Finding*>;
using RankingRow = std::array<std::string, 7>;

std::string fleet_title_of(const Finding& finding, bool with_host) {
  std::vector<std::string> who;
  if (with_host) {
    who.push_back(finding.host);
  }
  who.push_back(finding.subject.to_text());
  if (is_job_problem(finding) && finding.subject.kind != "workload") {
    who.push_back(finding.workload);
  }
  std::erase(who, "");
  std::string title = fmt::format("{} [{}]", finding.summary, finding.full_id());
  if (who.empty()) {
    return title;
  }
  return join(who, ", ") + ": " + title;
}

std::string headline_with_nodes(const FleetReport& fleet) {
  const std::string faulty = name_faulty_hosts(fleet.report);
  if (faulty.empty()) {
    return fleet.headline;
  }
  return fmt::format("{}; look at {}", fleet.headline, faulty);
}

RankingRow cost_row(const std::string& name, const CostRow& row) {
  const auto money = [](double amount) { return is_known(amount) ? dollars(amount) : "-"; };
  const int decimals = row.gpu_hours < 100 ? 1 : 0;
  std::string cause;
  if (row.costliest) {
    cause = cut(info(*row.costliest).name, ".").second;
  }
  return {printable(name),
          fmt::format("{:.{}f}", row.gpu_hours, decimals),
          money(row.spent),
          money(row.wasted),
          money(row.monthly_spent),
          money(row.monthly_wasted),
          cause};
}

std::vector<RankingRow> cost_rows(const Cost& cost, size_t most) {
  std::vector<RankingRow> rows{{"", "GPU-hours", "Spent", "Wasted", "Spent/mo", "Wasted/mo", "Main cause"},
                               cost_row("all", cost)};
  for (const CostGroup& group : groups_of(cost)) {
    if (!is_worth_showing(group)) {
      continue;
    }
    const std::string kind = fmt::format("{} ", owner_kind_name(group.by));
    for (const CostRow& row : first_rows(group.rows, most)) {
      std::string name = row.name;
      if (!name.starts_with(kind)) {
        name.insert(0, kind);
      }
      rows.push_back(cost_row(name, row));
    }
  }
  return rows;
}

bool has_costs(const Cost& cost) { return !cost.prices.empty(); }

class FleetPage : TextPage {
 public:
  FleetPage(const FleetReport& fleet, const TextStyle& chosen) : TextPage(chosen), fleet_(fleet) {}

  std::string draw() {
    headline_of(fleet_.report.verdict, headline_with_nodes(fleet_));
    state(scope_of(fleet_), kFaint);
    if (!origin_in_words(fleet_).empty()) {
      state(origin_in_words(fleet_), kYellow);
    }
    std::map<std::string_view, Findings> of_node;
    Findings of_jobs;
    Findings others;
    for (const Finding& finding : fleet_.report.findings) {
      const bool is_alarm = finding.severity > Severity::info;
      if (is_alarm && (is_job_problem(finding) || fleet_.job_logs.contains(finding.host))) {
        of_jobs.push_back(&finding);
      } else if (is_alarm) {
        of_node[finding.host].push_back(&finding);
      } else if (style.verbose ||
                 (finding.ended.empty() &&
                  is_one_of(info(finding.id).name, "fleet.drift gpu.low_clock gpu.hot cause.straggler"))) {
        others.push_back(&finding);
      }
    }
    draw_nodes(of_node);
    std::erase_if(of_jobs, [&](const Finding* finding) { return !finding->caused_by.empty() && !style.verbose; });
    draw_list("Jobs", of_jobs, 3);
    draw_list("For information", others, 0);
    draw_costs();
    const std::vector<std::string> notes = notes_on(fleet_);
    if (!notes.empty()) {
      out += "\n";
    }
    for (const std::string& note : notes) {
      paragraph(paint("Note     ", kBold), kFleetIndent, note);
    }
    return std::move(out);
  }

 private:
  [[nodiscard]] size_t most(size_t usually) const { return style.verbose ? SIZE_MAX : usually; }
  void state(std::string_view text, std::string_view colour = {}) {
    paragraph(std::string(kFleetIndent, ' '), kFleetIndent, text, colour);
  }
  void heading(std::string_view text) { out += "\n" + paint(text, kBold) + "\n"; }

  void say_how_many_more(size_t all, size_t shown) {
    if (all > shown) {
      state(fmt::format("and {} more; --verbose shows all", all - shown), kFaint);
    }
  }

  void draw_details(const Finding& finding) {
    for (const Evidence& evidence : std::span(finding.evidence).first(std::min(finding.evidence.size(), most(2)))) {
      state(evidence.text, kFaint);
    }
    if (style.verbose || actions_.insert(finding.action).second) {
      state("Fix: " + finding.action);
    }
  }

  std::string badge_of(Verdict verdict) {
    if (verdict == Verdict::unknown) {
      return "unknown  ";
    }
    return badge(verdict == Verdict::critical ? Severity::critical : Severity::warning);
  }

  void draw_nodes(std::map<std::string_view, Findings>& of_node) {
    const size_t needy = static_cast<size_t>(std::ranges::count_if(
        fleet_.report.hosts, [](const HostReport& host) { return host.verdict != Verdict::healthy; }));
    if (needy > 0) {
      heading("Nodes, by their need of attention");
    }
    for (size_t at = 0; at < std::min(needy, most(12)); ++at) {
      const HostReport& host = fleet_.report.hosts[at];
      const Findings& findings = of_node[host.facts.host];
      const std::string name = host.facts.host.empty() ? "unnamed" : host.facts.host;
      std::string title = "nothing about it could be judged";
      if (!findings.empty()) {
        title = fleet_title_of(*findings.front(), false);
      }
      paragraph(badge_of(host.verdict), kFleetIndent, fmt::format("{}. {}: {}", at + 1, name, title));
      draw_findings_of_node(findings);
      if (const std::string& url = fleet_.nodes[at].url; !url.empty()) {
        state("Its page: " + url, kFaint);
      }
    }
    say_how_many_more(needy, most(12));
  }

  // Eight GPUs with one fault take one line.
  void draw_findings_of_node(const Findings& findings) {
    std::map<std::string, int> rest;
    for (const Finding* finding : findings) {
      const bool is_first = finding == findings.front();
      const bool has_line = is_first || style.verbose || is_node_that_holds_job_back(*finding);
      if (!has_line) {
        ++rest[finding->full_id()];
      } else if (!is_first) {
        state(fleet_title_of(*finding, false));
      }
      if (style.verbose || is_first) {
        draw_details(*finding);
      }
    }
    std::vector<std::string> names;
    for (const auto& [id, count] : rest) {
      std::string& name = names.emplace_back(id);
      if (count > 1) {
        name += fmt::format(" ({})", count);
      }
    }
    if (!names.empty()) {
      state("Also: " + join(names, ", "), kFaint);
    }
  }

  void draw_list(std::string_view title, const Findings& findings, size_t in_full) {
    if (!findings.empty()) {
      heading(title);
    }
    for (size_t at = 0; at < std::min(findings.size(), most(8)); ++at) {
      paragraph(badge(findings[at]->severity), kFleetIndent, fleet_title_of(*findings[at], true));
      if (at < most(in_full)) {
        draw_details(*findings[at]);
      }
    }
    say_how_many_more(findings.size(), most(8));
  }

  void draw_costs() {
    constexpr size_t kWidestName = 44;
    if (!has_costs(fleet_.cost)) {
      return;
    }
    std::vector<RankingRow> rows = cost_rows(fleet_.cost, most(5));
    const size_t width = std::min(
        std::ranges::max(rows, {}, [](const RankingRow& row) { return row[0].size(); })[0].size(), kWidestName);
    out += "\n";
    rows.front()[0] = "Cost";
    std::string_view weight = kBold;  // of the heading alone
    for (const RankingRow& row : rows) {
      std::string line = fmt::format("{:{}} {:>10} {:>10} {:>10} {:>10} {:>10}  {}", row[0], width, row[1], row[2],
                                     row[3], row[4], row[5], row[6]);
      out += paint(line.erase(line.find_last_not_of(' ') + 1), std::exchange(weight, "")) + "\n";
    }
    paragraph("", 0, cost_basis(fleet_.cost), kFaint);
  }

  const FleetReport& fleet_;
  std::set<std::string> actions_;
};

}  // namespace

std::string fleet_as_text(const FleetReport& fleet, const TextStyle& style) { return FleetPage(fleet, style).draw(); }

std::string fleet_as_markdown(const FleetReport& fleet) {
  std::string out =
      fmt::format("# GPU fleet report\n\n**{}**: {}.\n\n{}. {}\n\n| | Node | Verdict | Why |\n|---|---|---|---|\n",
                  upper_case(name_of(fleet.report.verdict)), escape_markdown(headline_with_nodes(fleet)),
                  escape_markdown(scope_of(fleet)), origin_in_words(fleet));
  for (size_t at = 0; at < fleet.nodes.size(); ++at) {
    const HostReport& host = fleet.report.hosts[at];
    out += fmt::format("| {} | {} | {} | {} |\n", at + 1, escape_markdown(host.facts.host), name_of(host.verdict),
                       escape_markdown(fleet.nodes[at].reason));
  }
  for (const Finding& finding : fleet.report.findings) {
    out += fmt::format("\n## {}: {}\n\n", name_of(finding.severity), escape_markdown(fleet_title_of(finding, true)));
    std::ranges::for_each(finding.evidence,
                          [&](const Evidence& line) { out += "- " + escape_markdown(line.text) + "\n"; });
    out += "- **Fix.** " + escape_markdown(finding.action) + "\n";
  }
  if (has_costs(fleet.cost)) {
    out += "\n## Cost\n\n";
    std::string_view rule = "|---|---|---|---|---|---|---|\n";  // follows the heading
    for (RankingRow& row : cost_rows(fleet.cost, SIZE_MAX)) {
      std::ranges::transform(row, row.begin(), escape_markdown);
      out += fmt::format("| {} |\n{}", join(row, " | "), std::exchange(rule, ""));
    }
    out += "\n" + escape_markdown(cost_basis(fleet.cost)) + "\n";
  }
  std::ranges::for_each(notes_on(fleet),
                        [&](const std::string& note) { out += "\nNote: " + escape_markdown(note) + "\n"; });
  return out;
}

}  // namespace gpusleuth
