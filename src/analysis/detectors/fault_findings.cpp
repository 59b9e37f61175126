// The faults of a GPU that show only over time, as findings.

#include "analysis/conclusion.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

std::string describe_vital_signs(const VitalSigns& signs) {
  std::vector<std::string> parts;
  for (const auto& [value, unit] : {std::pair(signs.temperature, " C"),
                                    {signs.clock, " MHz"},
                                    {signs.power, " W"},
                                    {signs.utilization, "% busy"}}) {
    if (is_known(value)) {
      parts.push_back(fmt::format("{:.0f}{}", value, unit));
    }
  }
  return join(parts, ", ");
}

void report_episodes(const Draft& draft, const GpuTrack& gpu, const Episodes& seen, Id id, Severity severity,
                     std::string summary, const std::vector<std::string>& evidence) {
  Finding& finding =
      draft.report(id, severity, subject_of(*gpu.entity), std::move(summary), evidence, seen.first, seen.last);
  finding.count = seen.count;
  finding.episodes = seen.all();
}

// An exporter drops the series of a GPU that has left the bus.
void report_silence(const Draft& draft, const GpuTrack& gpu) {
  constexpr double kShortestSilence = 300;
  const double last = gpu.windows.last_time();
  const auto peer = std::ranges::find_if(draft.track.gpus, [&](const auto& entry) {
    const double later = entry.second.windows.last_time();
    return later - last >= kShortestSilence && !gpu.windows.is_fresh((last + later) / 2);
  });
  if (peer == draft.track.gpus.end() || !parse_number<unsigned>(gpu.entity->name)) {
    return;
  }
  const std::string text =
      fmt::format("GPU {}'s readings end {}, while GPU {}'s go on", gpu.entity->name, draft.at(last), peer->first);
  if (!gpu.entity->workload.empty() && gpu.entity->workload == peer->second.entity->workload) {
    draft
        .report(Id::gpu_missing, Severity::warning, subject_of(*gpu.entity),
                "its readings end before those of its job's other GPUs", {text}, last, last)
        .advise(Remedy::inspect, "Run gpusleuth doctor on the node.");
  } else {
    draft.analysis.notes.push_back(draft.host.empty() ? text : fmt::format("{}: {}", draft.host, text));
  }
}

}  // namespace

void report_faults(const Draft& draft) {
  const bool only_now = draft.settings.horizon.has_value();
  for (const auto& [name, gpu] : draft.track.gpus) {
    if (!only_now && !gpu.is_down) {
      report_silence(draft, gpu);
    }
    if (const Episodes& frozen = gpu.frozen.episodes; only_now ? frozen.active : frozen.count > 0) {
      report_episodes(draft, gpu, frozen, Id::gpu_frozen, Severity::critical,
                      fmt::format("its readings stood still for {}", rough_duration(frozen.seconds)),
                      {fmt::format("every sample repeats {}; first {}", describe_vital_signs(frozen.example),
                                   draft.at(frozen.first))});
    }
    if (const Episodes& heat = gpu.heat.episodes; only_now ? heat.active : heat.count > 0) {
      std::vector evidence{
          fmt::format("first {}; for example {}", draft.at(heat.first), describe_vital_signs(heat.example))};
      if (is_known(gpu.heat.peer_example.temperature)) {
        evidence.push_back("its host's other GPUs at like load: " + describe_vital_signs(gpu.heat.peer_example));
      }
      report_episodes(draft, gpu, heat, Id::gpu_hot, Severity::warning,
                      fmt::format("it ran hot for {}, and its clock sank", rough_duration(heat.seconds)), evidence);
    }
  }
}

}  // namespace gpusleuth::analysis
