#include "model/findings/named_finding.hpp"

#include <algorithm>

namespace gpusleuth {

Finding make_finding(FindingId id, Severity severity, const std::string& host, Subject subject, std::string summary,
                     Evidence evidence, std::string_view variant) {
  Finding finding{id,
                  severity,
                  std::move(subject),
                  std::move(summary),
                  {std::move(evidence)},
                  info(id).remedy,
                  std::string(info(id).action),
                  info(id).layer};
  finding.host = host;
  finding.variant = variant;
  finding.key = finding.make_key();
  return finding;
}

Finding finding_named(std::string_view id, Severity severity, const std::string& host, Subject subject,
                      std::optional<unsigned> code) {
  std::string_view summary = id;
  std::string_view variant = id;
  const std::optional<FindingId> known = find_finding(id);
  if (known) {
    summary = info(*known).meaning;
    variant = "";
  }
  Finding finding = make_finding(known.value_or(FindingId::fleet_other), severity, host, std::move(subject),
                                 std::string(summary), {}, variant);
  finding.evidence.clear();
  finding.code = code;
  finding.key = finding.make_key();
  return finding;
}

Finding unreachable(const std::string& host, const std::string& problem, const std::string& source) {
  return make_finding(FindingId::fleet_unreachable, Severity::warning, host, {}, "it is unreachable",
                      {source, 0, problem});
}

std::string_view subject_kind(std::string_view name) {
  static constexpr std::array<std::string_view, 7> kKinds{"server", "gpu", "link", "nic", "switch", "disk", "workload"};
  const auto* kind = std::ranges::find(kKinds, name);
  if (kind == kKinds.end()) {
    return "host";
  }
  return *kind;
}

std::optional<Remedy> find_remedy(std::string_view name) {
  for (size_t at = 0; at <= static_cast<size_t>(Remedy::replace); ++at) {
    if (name_of(static_cast<Remedy>(at)) == name) {
      return static_cast<Remedy>(at);
    }
  }
  return std::nullopt;
}

std::optional<Severity> find_severity(std::string_view name) {
  const auto* found = std::ranges::find(kSeverityNames, name);
  if (found == kSeverityNames.end()) {
    return std::nullopt;
  }
  return static_cast<Severity>(found - kSeverityNames.begin());
}

}  // namespace gpusleuth
