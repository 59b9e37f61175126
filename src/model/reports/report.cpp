#include "model/reports/report.hpp"

#include <algorithm>

namespace gpusleuth {

Verdict weigh_findings(Ladder& ladder, std::span<const Finding> findings, const std::string* host) {
  for (Rung& rung : ladder.rungs) {
    if (rung.checked.empty() || rung.is_unproved) {
      rung.status = LayerStatus::unchecked;
    } else {
      rung.status = LayerStatus::pass;
    }
  }
  for (const Finding& finding : findings) {
    if (finding.severity > Severity::info && (host == nullptr || finding.host == *host)) {
      constexpr std::array kStatuses{LayerStatus::pass, LayerStatus::warn, LayerStatus::fail};
      Rung& rung = ladder[finding.layer];
      rung.status = std::max(rung.status, kStatuses.at(static_cast<size_t>(finding.severity)));
    }
  }
  constexpr std::array kVerdicts{Verdict::unknown, Verdict::healthy, Verdict::warning, Verdict::critical};
  const Verdict verdict = kVerdicts.at(static_cast<size_t>(std::ranges::max(ladder.rungs, {}, &Rung::status).status));
  if (verdict == Verdict::healthy && std::ranges::any_of(ladder.rungs, &Rung::had_mishap)) {
    return Verdict::unknown;
  }
  return verdict;
}

}  // namespace gpusleuth
