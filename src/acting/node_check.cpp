#include "acting/node_check.hpp"

#include <algorithm>

#include "base/strings/secrets.hpp"
#include "base/strings/unicode.hpp"
#include "base/text.hpp"

namespace gpusleuth::acting {

bool is_node_fault(const Finding& finding) {
  // A watch group's limit can be on anything, such as a job's utilisation.
  constexpr std::array kOfApplications{FindingId::gpu_limit, FindingId::gpu_idle_ranks, FindingId::gpu_page_fault};
  const bool is_of_application = finding.is_about_job() || finding.is_cause() || finding.layer == Layer::app ||
                                 finding.blame.value_or(Blame::node) != Blame::node ||
                                 std::ranges::count(kOfApplications, finding.id) > 0;
  return finding.severity > Severity::info && finding.ended.empty() && !is_of_application;
}

bool is_critical_fault(const Finding& finding) {
  return finding.severity == Severity::critical && is_node_fault(finding);
}

const Finding* critical_fault(const NodeCheck& check) {
  const auto found = std::ranges::find_if(check.findings, is_critical_fault);
  if (found == check.findings.end()) {
    return nullptr;
  }
  return &*found;
}

std::string name_fault(const Finding& finding) {
  const std::string subject = finding.subject.to_text();
  if (subject.empty()) {
    return finding.full_id();
  }
  return printable(finding.full_id() + " on " + subject);
}

std::string describe_fault(const Finding& finding) {
  std::string text = name_fault(finding) + ": " + finding.summary;
  if (!text.ends_with('.')) {
    text += '.';
  }
  return printable(squeeze(mask_secrets(text + " " + finding.action)));
}

unsigned count_gpus(size_t listed, const std::vector<Finding>& findings) {
  std::set<std::string> unlisted;
  for (const Finding& finding : findings) {
    const bool is_loss =
        finding.id == FindingId::gpu_missing || (finding.id == FindingId::gpu_fell_off_bus && finding.ended.empty());
    if (is_loss && finding.subject.pci && !finding.subject.gpu) {
      unlisted.insert(finding.subject.pci->kernel_form());
    }
  }
  return static_cast<unsigned>(listed + unlisted.size());
}

}  // namespace gpusleuth::acting
