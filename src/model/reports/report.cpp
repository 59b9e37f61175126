#include "model/reports/report.hpp"

#include <algorithm>

namespace gpusleuth {

Verdict weigh_findings(LayerResults& layer_results, std::span<const Finding> findings, const std::string* host) {
  for (LayerResult& layer_result : layer_results.by_layer) {
    if (layer_result.checked.empty() || layer_result.is_unproved) {
      layer_result.status = LayerStatus::unchecked;
    } else {
      layer_result.status = LayerStatus::pass;
    }
  }
  for (const Finding& finding : findings) {
    if (finding.severity > Severity::info && (host == nullptr || finding.host == *host)) {
      constexpr std::array kStatuses{LayerStatus::pass, LayerStatus::warn, LayerStatus::fail};
      LayerResult& layer_result = layer_results[finding.layer];
      layer_result.status = std::max(layer_result.status, kStatuses.at(static_cast<size_t>(finding.severity)));
    }
  }
  constexpr std::array kVerdicts{Verdict::unknown, Verdict::healthy, Verdict::warning, Verdict::critical};
  const Verdict verdict =
      kVerdicts.at(static_cast<size_t>(std::ranges::max(layer_results.by_layer, {}, &LayerResult::status).status));
  if (verdict == Verdict::healthy && std::ranges::any_of(layer_results.by_layer, &LayerResult::is_inconclusive)) {
    return Verdict::unknown;
  }
  return verdict;
}

}  // namespace gpusleuth
