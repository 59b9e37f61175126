#include "outputs/reports/report_phrases.hpp"

#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "model/findings/job_verdict.hpp"
#include "outputs/reports/server_report.hpp"

namespace gpusleuth {
namespace {

bool is_faulty(const HostReport& host) { return host.verdict == Verdict::critical || host.verdict == Verdict::warning; }

// The finding itself follows, and says why.
std::string describe_failed_job(const Finding& cause) {
  std::string text = "the job failed";
  if (cause.id == FindingId::job_cancelled) {
    text = "the job was stopped";
  } else if (cause.pid) {
    text = "the kernel killed a process for lack of memory";
  } else if (cause.id == FindingId::job_nan) {
    text = "the job's training diverged";
  } else if (is_hang(cause)) {
    text = "the job stood still";
  }
  // The line of a hang may be where the rank stands or where it last called a collective, and its finding says which.
  if (cause.location && !is_hang(cause)) {
    const std::string& file = cause.location->file;
    text += fmt::format(" at {}:{}", file.substr(file.rfind('/') + 1), cause.location->line);
  }
  if (!cause.ranks.empty()) {
    text += is_hang(cause) ? ", because of " : ", on ";
    text += describe_ranks(cause.ranks);
  }
  return text;
}

// For flight recorders and the like that give no alarm.
std::string describe_job_without_log(const Report& report) {
  if (report.verdict == Verdict::healthy &&
      std::ranges::any_of(report.hosts, [](const HostReport& host) { return !host.facts.jobs.profiles.empty(); })) {
    return "the trace shows no large loss of time";
  }
  if (!report.findings.empty()) {
    return "there is a hint of a fault in the job, but no proof";
  }
  const std::vector<std::string>& gaps = report.layer_results[Layer::app].gaps;
  if (gaps.empty()) {
    return "nothing here shows that the job hangs";
  }
  return gaps.front();
}

std::string describe_job_without_alarm(const Report& report) {
  if (std::ranges::all_of(report.hosts, [](const HostReport& host) { return host.facts.jobs.logs.empty(); })) {
    return describe_job_without_log(report);
  }
  if (report.verdict == Verdict::healthy) {
    return "the job's output shows no failure. A hang, a kill or a silent exit may leave nothing in the log; "
           "gpusleuth run can detect those";
  }
  return "the job's output has an error, but does not show that the job failed";
}

}  // namespace

std::vector<const HostReport*> hosts_by_need(const Report& report) {
  std::vector<const HostReport*> hosts;
  for (const Verdict verdict : {Verdict::critical, Verdict::warning, Verdict::unknown, Verdict::healthy}) {
    for (const HostReport& host : report.hosts) {
      if (host.verdict == verdict) {
        hosts.push_back(&host);
      }
    }
  }
  return hosts;
}

std::string name_faulty_hosts(const Report& report) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (const HostReport* host : hosts_by_need(report)) {
    if (is_faulty(*host)) {
      names.push_back(host->facts.host.empty() ? "a host without a name" : host->facts.host);
    }
  }
  if (names.size() < 2) {
    return join(names, "");
  }
  std::string last = names.back();
  if (names.size() > kMostNamed + 1) {
    last = fmt::format("{} more", names.size() - kMostNamed);
  }
  names.resize(std::min(names.size() - 1, kMostNamed));
  return fmt::format("{} and {}", join(names, ", "), last);
}

std::string headline(const Report& report) {
  const auto unread = std::ranges::count_if(report.inputs, [](const Input& input) { return input.formats.empty(); });
  if (!report.findings.empty() && explains_a_failed_job(report.findings.front())) {
    const auto failures = std::ranges::count_if(report.findings, explains_a_failed_job);
    if (failures == 1) {
      return describe_failed_job(report.findings.front());
    }
    return fmt::format("the logs show {} failures", failures);
  }
  if (std::string of_servers = headline_on_servers(report); !of_servers.empty()) {
    return of_servers;
  }
  if (has_only_job_inputs(report) && !report.suspect && std::ranges::none_of(report.inputs, &Input::is_incomplete)) {
    return describe_job_without_alarm(report);
  }
  if (report.suspect) {
    std::string advice = fmt::format("look at the {} layer first", name_of(*report.suspect));
    const std::string faulty = name_faulty_hosts(report);
    if (report.hosts.size() < 2 || faulty.empty()) {
      return advice;
    }
    return fmt::format("the trouble is on {}; {}", faulty, advice);
  }
  if (report.verdict == Verdict::unknown) {
    const auto dropped = std::ranges::count(report.inputs, true, &Input::is_incomplete);
    if (dropped > 0 && static_cast<size_t>(unread) < report.inputs.size()) {
      return fmt::format("no fault was found, but {} could not be read whole",
                         counted(static_cast<double>(dropped), "input"));
    }
    if (std::ranges::any_of(report.findings, &Finding::is_cause)) {
      return "one snapshot is too little for a verdict, but it gives a hint";
    }
    if (std::ranges::any_of(report.layer_results.by_layer, &LayerResult::is_inconclusive)) {
      return "no fault was found, but not every test gave a result";
    }
    if (!report.layer_results[Layer::gpu].applies) {
      return "no GPU was found, so there is nothing to judge";
    }
    if (unread > 0 && static_cast<size_t>(unread) == report.inputs.size()) {
      return "this is not output that gpusleuth knows";
    }
    return "nothing here could be judged";
  }
  const auto unchecked = std::ranges::count_if(report.layer_results.by_layer, [](const LayerResult& layer_result) {
    return layer_result.status == LayerStatus::unchecked && layer_result.applies;
  });
  std::string text = "every layer passes. If a job is still slow, gpusleuth run says why";
  if (unchecked > 0) {
    text = fmt::format("no fault in what was checked; {} unchecked", counted(static_cast<double>(unchecked), "layer"));
  }
  if (unread > 0) {
    return fmt::format("{}; {} not understood", text, counted(static_cast<double>(unread), "input"));
  }
  return text;
}

std::string headline_with_hosts(const Report& report) {
  if (report.hosts.size() > 1) {
    return fmt::format("{}: {}", counted(static_cast<double>(report.hosts.size()), "host"), headline(report));
  }
  if (report.hosts.empty() || report.hosts.front().facts.host.empty()) {
    return headline(report);
  }
  return fmt::format("{}: {}", report.hosts.front().facts.host, headline(report));
}

std::string subject_in(const Report& report, const Finding& finding) {
  std::string subject = finding.subject.to_text();
  if (report.hosts.size() <= 1 || finding.host.empty()) {
    return subject;
  }
  if (subject.empty()) {
    return finding.host;
  }
  return fmt::format("{}, {}", finding.host, subject);
}

std::string subject_and_summary(const Report& report, const Finding& finding) {
  const std::string subject = subject_in(report, finding);
  if (subject.empty()) {
    return finding.summary;
  }
  return fmt::format("{}: {}", subject, finding.summary);
}

std::string describe(const LayerResult& layer_result) {
  const std::string checked = join(layer_result.checked, ", ");
  const std::string gaps = join(layer_result.gaps, "; ");
  if (checked.empty() || gaps.empty()) {
    return checked + gaps;
  }
  return fmt::format("{} ({})", checked, gaps);
}

std::string_view to_text(Remedy remedy) {
  constexpr std::array<std::string_view, 9> kWords{"Ignore",        "Watch",  "Tune",    "Configure", "Restart the job",
                                                   "Reset the GPU", "Reboot", "Inspect", "Replace"};
  return kWords.at(static_cast<size_t>(remedy));
}

std::vector<std::pair<std::string_view, std::string>> job_statements(const Finding& finding) {
  constexpr std::array<std::string_view, 4> kBlames{
      "Neither the code nor the node is at fault.", "The job's code or settings are at fault, not the node.",
      "The node is at fault, not the job's code.", "The job or the node may be at fault."};
  std::vector<std::pair<std::string_view, std::string>> statements;
  if (!finding.blame && !finding.location && finding.ranks.empty()) {
    return statements;
  }
  std::vector<std::string> places;
  if (finding.location) {
    places.push_back(finding.location->to_text());
  }
  if (!finding.ranks.empty()) {
    places.push_back(describe_ranks(finding.ranks));
  }
  // A host whose ranks only wait is not where the hang is.
  if (!finding.host.empty() && (!places.empty() || !is_hang(finding))) {
    places.push_back("host " + finding.host);
  }
  if (!places.empty()) {
    statements.emplace_back("Where", join(places, ", "));
  }
  if (!finding.blame) {
    return statements;
  }
  std::string blame(kBlames.at(static_cast<size_t>(*finding.blame)));
  if (finding.retry_can_help) {
    if (*finding.retry_can_help) {
      blame += " A retry can help.";
    } else {
      blame += " A retry without a change will not help.";
    }
  }
  statements.emplace_back("Blame", std::move(blame));
  return statements;
}

std::string place_of(const Evidence& evidence) {
  if (evidence.line == 0) {
    return evidence.source;
  }
  return fmt::format("{}:{}", evidence.source, evidence.line);
}

std::string when_and_how_often(const Finding& finding) {
  std::vector<std::string> parts;
  if (finding.count > 1) {
    parts.push_back(fmt::format("{:.0f} times", finding.count));
  }
  if (finding.last && finding.last->time && !finding.last->year_guessed) {
    const std::string lead = finding.count > 1 ? "last at " : "at ";
    parts.push_back(lead + rfc3339(*finding.last->time));
  }
  if (finding.episodes.size() > 1 && finding.first && finding.first->time) {
    parts.push_back("first at " + rfc3339(*finding.first->time));
  }
  return join(parts, ", ");
}

std::string describe_unread_part(const Input& input) {
  std::vector<std::string> parts = input.notes;
  if (input.formats.empty() && parts.empty()) {
    parts.emplace_back(input.lines == 0 ? "it is empty" : "not understood");
  } else if (input.lines_not_understood > 0 && !input.formats.empty()) {
    parts.push_back(fmt::format("{} of {} not understood, from line {}", input.lines_not_understood,
                                counted(static_cast<double>(input.lines), "line"), input.first_not_understood));
  }
  std::string text;
  for (const std::string& part : parts) {
    if (!text.empty()) {
      text += (text.ends_with('.') ? " " : "; ");
    }
    text += part;
  }
  return text;
}

std::vector<std::string> lay_out(const Matrix& matrix) {
  std::vector<std::vector<std::string>> table{matrix.columns};
  table[0].insert(table[0].begin(), "");
  table[0].emplace_back("NUMA");
  for (const Matrix::Row& row : matrix.rows) {
    std::vector<std::string>& cells = table.emplace_back(row.cells);
    cells.resize(matrix.columns.size());
    cells.insert(cells.begin(), row.name);
    cells.push_back(row.numa_node);
  }
  std::vector<std::string> lines(table.size());
  for (size_t column = 0; column < table[0].size(); ++column) {
    const size_t width =
        std::ranges::max(table, {}, [&](const auto& cells) { return cells[column].size(); })[column].size();
    for (size_t at = 0; at < table.size(); ++at) {
      if (column + 1 < table[0].size()) {
        lines[at] += fmt::format("{:{}}", table[at][column], width + 1);
      } else {
        lines[at] += table[at][column];
      }
    }
  }
  return lines;
}

std::vector<std::vector<const Finding*>> families(const Report& report) {
  std::vector<std::vector<const Finding*>> all;
  for (const Finding& finding : report.findings) {
    if (finding.caused_by.empty() || all.empty()) {
      all.emplace_back();
    }
    all.back().push_back(&finding);
  }
  return all;
}

std::string escape_markdown(std::string_view text) {
  std::string out;
  for (const char c : printable(text)) {
    if (contains("\\`*_[]<>|#&~!@", {&c, 1})) {
      out += '\\';
    }
    out += c;
  }
  return out;
}

}  // namespace gpusleuth
