#include "gather/prometheus/latest_series.hpp"

#include "model/readings/dcgm_signal.hpp"

namespace gpusleuth::gather {
namespace {

// Every GPU has one of these, even with MIG or while it is down.
bool lists_gpus(std::string_view name) {
  const std::optional<DcgmSignal> field = find_dcgm_signal(name);
  if (!field) {
    return name == info(Metric::gpu_info).name || name == info(Metric::gpu_down).name;
  }
  return field->signal == Signal::gpu_temp || field->signal == Signal::gpu_util || field->signal == Signal::fb_used ||
         field->signal == Signal::power || field->signal == Signal::graphics_active;
}

}  // namespace

Result<std::map<std::string, LatestSeries>> read_latest_series(PrometheusRange& range, double time) {
  std::map<std::string, LatestSeries> hosts;
  // The GPUs' series come first, since only they name their host.
  for (const bool of_gpus : {true, false}) {
    for (const std::string& name : range.names()) {
      if (const auto is_wanted = of_gpus ? lists_gpus : AgentSeries::wants; !is_wanted(name)) {
        continue;
      }
      const auto reply = range.api.instant(range.selector(name), time);
      if (!reply) {
        return fail(reply.error());
      }
      for (const PrometheusReply::Series& series : reply->series) {
        if (series.samples.empty()) {
          continue;
        }
        if (of_gpus) {
          hosts[range.targets.of_gpu(series.labels)].gpus.insert(series.labels.first_of("gpu"));
          continue;
        }
        LatestSeries& host = hosts[range.targets.of_target(series.labels)];
        host.agent.add(name, series.labels, series.samples.front().second, "Prometheus");
        host.instance = series.labels.first_of("instance");
      }
    }
  }
  // Our agent runs on nodes without GPUs too.
  std::erase_if(hosts, [](const auto& entry) { return entry.second.gpus.empty() && !entry.second.agent.report(); });
  return hosts;
}

}  // namespace gpusleuth::gather
