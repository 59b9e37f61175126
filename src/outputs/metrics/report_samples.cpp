#include "outputs/metrics/exposition.hpp"
#include "outputs/reports/report.hpp"

namespace gpusleuth {

void add_report_samples(const Report& report, Samples& samples) {
  constexpr size_t kMostSeries = 256;
  std::set<std::vector<std::string>> series;
  for (const Finding& finding : report.findings) {
    if (finding.ended.empty() && series.size() < kMostSeries) {
      series.insert({std::string(info(finding.id).name), std::string(name_of(finding.severity)),
                     finding.subject.label(), exposition::number_label(finding.code),
                     exposition::number_label(finding.subject.gpu), finding.workload});
    }
  }
  for (const std::vector<std::string>& labels : series) {
    samples.push_back({Metric::finding, 1, labels});
  }
  for (size_t at = 0; at < kLayerNames.size(); ++at) {
    if (const LayerStatus status = report.layer_results.by_layer.at(at).status; status != LayerStatus::unchecked) {
      add(samples, Metric::layer_status, static_cast<int>(status) - static_cast<int>(LayerStatus::pass),
          kLayerNames.at(at));
    }
  }
}

}  // namespace gpusleuth
