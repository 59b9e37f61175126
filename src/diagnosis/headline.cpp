#include "diagnosis/headline.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/serving/served_gpus.hpp"
#include "base/text.hpp"
#include "model/profiles/profile_summary.hpp"

namespace gpusleuth::diagnosis {
namespace {

std::string describe_alarm(const Analysis& analysis, const Finding& finding) {
  std::vector<std::string> place;
  if (analysis.report.hosts.size() > 1 && !finding.host.empty()) {
    place.push_back(finding.host);
  }
  const bool is_of_job = finding.subject.kind == "workload" && (finding.is_about_job() || finding.is_cause());
  if (const std::string subject = finding.subject.to_text(); !is_of_job && !subject.empty()) {
    place.push_back(subject);
  }
  if (place.empty()) {
    return finding.summary;
  }
  return fmt::format("{}: {}", join(place, ", "), finding.summary);
}

Blame blame_for(const Analysis& analysis, const Finding& finding) {
  if (finding.blame) {
    return *finding.blame;
  }
  if (info(finding.id).name.starts_with("serving.")) {
    return Blame::code;
  }
  if (const Cause* cause = analysis.cause_of(finding)) {
    return cause->blame;
  }
  if (finding.layer == Layer::app || finding.layer == Layer::nccl || finding.layer == Layer::nccl_multi) {
    return Blame::either;
  }
  return Blame::node;
}

// Returns the headline of a report without warnings.
std::string describe_quiet_report(const Analysis& analysis) {
  const Report& report = analysis.report;
  if (const auto input = std::ranges::find(report.inputs, true, &Input::is_incomplete); input != report.inputs.end()) {
    if (!input->formats.empty() && report.hosts.empty()) {
      return fmt::format("nothing in {} could be judged", input->path);
    }
    if (input->formats.empty()) {
      return fmt::format("{} is not output that gpusleuth knows", input->path);
    }
    return fmt::format("no fault was found, but a part of {} could not be judged", input->path);
  }
  if (analysis.entities.empty() || (analysis.seconds == 0 && report.verdict == Verdict::healthy)) {
    if (const auto hint = std::ranges::find_if(report.findings, &Finding::is_cause); hint != report.findings.end()) {
      return describe_alarm(analysis, *hint);
    }
    if (analysis.profile && report.verdict == Verdict::healthy) {
      return "the trace shows no large loss of time";
    }
    if (report.verdict == Verdict::healthy) {
      return "no fault in what was checked";
    }
    return "nothing here could be judged";
  }
  if (report.verdict == Verdict::unknown) {
    return "there are too few readings to judge";
  }
  if (std::ranges::none_of(analysis.entities, [](const EntitySummary& summary) { return summary.held_seconds > 0; })) {
    const bool has_gpus = std::ranges::any_of(
        analysis.entities, [](const EntitySummary& summary) { return summary.entity.kind == EntityKind::gpu; });
    if (analysis.profile && analysis.profile->sampled && !has_gpus) {
      return "no single place in the program loses much time; no GPU was recorded";
    }
    if (has_gpus) {
      return "no GPU shows any work or any fault";
    }
    return "the host is not the limit; no GPU was recorded";
  }
  const auto main = std::ranges::find_if(report.findings, &Finding::is_cause);
  if (main == report.findings.end() &&
      std::ranges::any_of(analysis.entities, [](const EntitySummary& summary) { return is_served(summary.entity); })) {
    return "no fault was found; an inference server's waits for requests do not count as lost time";
  }
  if (main == report.findings.end()) {
    return "no loss of time was found";
  }
  return main->summary;
}

// The same for a watched node.
std::string describe_quiet_node(const Report& report) {
  if (report.verdict == Verdict::healthy) {
    return "no fault in what the agent can check";
  }
  if (report.layer_results[Layer::gpu].applies) {
    return "nothing here could be judged";
  }
  return "no GPU was found, so there is nothing to judge";
}

}  // namespace

void withhold_healthy(Report& report) {
  if (report.verdict == Verdict::healthy && std::ranges::any_of(report.inputs, &Input::is_incomplete)) {
    report.verdict = Verdict::unknown;
    if (report.hosts.size() == 1) {
      report.hosts.front().verdict = Verdict::unknown;
    }
  }
}

void write_headline(Analysis& analysis, bool is_watched) {
  const Report& report = analysis.report;
  // The gravest. Of equals, the first that nothing else explains, and a cause before the slowdown that it may explain.
  const auto first = std::ranges::max_element(report.findings, {}, [](const Finding& finding) {
    return std::tuple(finding.severity, finding.caused_by.empty(), finding.id != FindingId::job_slowdown);
  });
  if (first != report.findings.end() && first->severity > Severity::info) {
    if (!is_watched) {
      analysis.blame = blame_for(analysis, *first);
    }
    analysis.headline = describe_alarm(analysis, *first);
  } else if (is_watched) {
    analysis.headline = describe_quiet_node(report);
  } else {
    analysis.headline = describe_quiet_report(analysis);
  }
}

}  // namespace gpusleuth::diagnosis
