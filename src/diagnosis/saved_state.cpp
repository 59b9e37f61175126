// A Diagnoser's state as bytes. A change to any serialize() needs a new kStateVersion.

#include "analysis/state/track_archive.hpp"
#include "diagnosis/state.hpp"
#include "model/findings/named_finding.hpp"

namespace gpusleuth::analysis {

// A finding of GpuStateTrack. Ids and kinds are saved by name, since their order may change.
// NOLINTBEGIN(misc-use-internal-linkage): cereal finds these by their arguments
void save(StateWriter& archive, const Finding& finding) {
  const Subject& subject = finding.subject;
  std::string pci;
  if (subject.pci) {
    pci = subject.pci->kernel_form();
  }
  archive(std::string(info(finding.id).name), std::string(subject.kind), pci, subject.uuid, subject.name, subject.gpu,
          finding.severity, finding.summary, finding.remedy, finding.action, finding.code, finding.variant, finding.key,
          finding.host, finding.count, finding.past, finding.episodes);
  std::vector<std::pair<std::string, std::string>> evidence;
  evidence.reserve(finding.evidence.size());
  for (const Evidence& line : finding.evidence) {
    evidence.emplace_back(line.source, line.text);
  }
  archive(evidence);
}

void load(StateReader& archive, Finding& finding) {
  std::string id;
  std::string kind;
  std::string pci;
  std::vector<std::pair<std::string, std::string>> evidence;
  Subject& subject = finding.subject;
  archive(id, kind, pci, subject.uuid, subject.name, subject.gpu, finding.severity, finding.summary, finding.remedy,
          finding.action, finding.code, finding.variant, finding.key, finding.host, finding.count, finding.past,
          finding.episodes, evidence);
  StateReader::expect(!finding.episodes.empty() && finding.severity <= Severity::critical &&
                      finding.remedy <= Remedy::replace);
  finding.id = find_finding(id).value_or(FindingId::fleet_other);
  finding.layer = info(finding.id).layer;
  subject.kind = subject_kind(kind);
  subject.pci = PciAddress::parse(pci);
  for (auto& [source, text] : evidence) {
    finding.evidence.push_back({std::move(source), 0, std::move(text)});
  }
}
// NOLINTEND(misc-use-internal-linkage)

}  // namespace gpusleuth::analysis

namespace gpusleuth::diagnosis {

std::string save(const ReadingHistory& history) { return analysis::serialize_state(history); }

Result<ReadingHistory> load(std::string_view saved) {
  ReadingHistory history;
  return analysis::deserialize_state(saved, history).map([&] { return std::move(history); });
}

}  // namespace gpusleuth::diagnosis
