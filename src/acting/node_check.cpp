#include "acting/node_check.hpp"

#include <algorithm>

#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"

namespace gpusleuth::acting {

bool is_node_fault(const Finding& finding) {
  const bool is_of_application = finding.is_about_job() || finding.is_cause() || finding.layer == Layer::app ||
                                 finding.blame.value_or(Blame::node) != Blame::node;
  return finding.severity > Severity::info && finding.ended.empty() && !is_of_application;
}

const Finding* critical_fault(const NodeCheck& check) {
  const auto found = std::ranges::find_if(check.findings, [](const Finding& finding) {
    return finding.severity == Severity::critical && is_node_fault(finding);
  });
  return found == check.findings.end() ? nullptr : &*found;
}

std::string describe_fault(const Finding& finding) {
  std::string text = finding.full_id();
  if (finding.subject.kind != "host") {
    text += " on " + finding.subject.in_words();
  }
  text += ": " + finding.summary;
  if (!text.ends_with('.')) {
    text += '.';
  }
  return printable(squeeze(mask_secrets(text + " " + finding.action)));
}

}  // namespace gpusleuth::acting
