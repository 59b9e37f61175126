#include "gather/agent_series.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/findings/named_finding.hpp"
#include "model/hardware/xid.hpp"
#include "model/jobs/server_log.hpp"

namespace gpusleuth::gather {
namespace {

Subject subject_in(const SeriesLabels& labels, FindingId id) {
  const std::string name = labels.first_of("subject");
  Subject subject{.pci = PciAddress::parse(name), .gpu = parse_number<unsigned>(labels.first_of("gpu"))};
  if (subject.gpu || subject.pci) {
    subject.kind = subject.gpu || info(id).layer == Layer::gpu ? "gpu" : "link";
    return subject;
  }
  if (name == "host") {
    return subject;
  }
  if (info(id).name.starts_with("serving.")) {
    subject.kind = kServerSubject;
  } else if (info(id).layer == Layer::app) {
    subject.kind = "workload";
  } else {
    subject.kind = "nic";
  }
  if (name != "workload") {
    subject.name = name;
  }
  return subject;
}

Finding finding_in(const SeriesLabels& labels, const std::string& source) {
  const std::string id = labels.first_of("id");
  Finding finding = finding_named(id, find_severity(labels.first_of("severity")).value_or(Severity::warning), "",
                                  subject_in(labels, find_finding(id).value_or(FindingId::fleet_other)),
                                  parse_number<unsigned>(labels.first_of("code")));
  finding.workload = labels.first_of("workload");
  finding.evidence = {
      {source, 0, fmt::format("the node's agent reports {} as {}", finding.full_id(), name_of(finding.severity))}};
  if (finding.id == FindingId::gpu_xid && finding.code) {
    const Severity severity = finding.severity;
    finding.summary = fmt::format("Xid {}: {}", *finding.code, describe_xid(*finding.code).name);
    Remedy remedy = Remedy::none;
    if (severity > Severity::info) {
      remedy = describe_xid(*finding.code).remedy;
    }
    advise_on_xid(finding, remedy);
    finding.severity = severity;
  } else if (finding.is_cause() || finding.is_about_job()) {
    finding.action =
        "For the evidence and advice, open the node's own page, or run gpusleuth analyze --since 1h on the node.";
  }
  return finding;
}

}  // namespace

bool AgentSeries::wants(std::string_view name) {
  constexpr std::array kWanted{Metric::finding, Metric::layer_status, Metric::replay_info, Metric::devices_released};
  return std::ranges::any_of(kWanted, [&](Metric metric) { return info(metric).name == name; });
}

void AgentSeries::add(std::string_view name, const SeriesLabels& labels, double value, const std::string& source) {
  constexpr size_t kMostFindings = 1024;
  if (name == info(Metric::replay_info).name) {
    if (labels.first_of("kind") == "replay") {
      origin_ = Origin::Kind::replay;
    } else {
      origin_ = Origin::Kind::simulated;
    }
  } else if (name == info(Metric::devices_released).name) {
    has_released_gpus_ = value > 0;
  } else {
    is_judged_ = true;
  }
  if (name == info(Metric::finding).name && findings_.size() < kMostFindings) {
    findings_.push_back(finding_in(labels, source));
  }
}

std::optional<AgentReport> AgentSeries::report() const {
  if (!is_judged_) {
    return std::nullopt;
  }
  return AgentReport{.findings = findings_, .has_words = false, .covers_jobs = true};
}

bool AgentSeries::has_alarms() const {
  return std::ranges::any_of(findings_, [](const Finding& finding) { return finding.severity > Severity::info; });
}

}  // namespace gpusleuth::gather
