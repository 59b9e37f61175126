// Turns the faults of a GPU that show only over time into findings.

#include "analysis/conclusion.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

std::string describe_key_readings(const KeyReadings& signs) {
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

void report_episodes(const HostReporter& reporter, const GpuTrack& gpu, const Episodes& seen, Id id, Severity severity,
                     std::string summary, const std::vector<std::string>& evidence) {
  Finding& finding =
      reporter.report(id, severity, subject_of(*gpu.entity), std::move(summary), evidence, seen.first, seen.last);
  finding.count = seen.count;
  finding.episodes = seen.all();
}

// Reports a GPU whose readings end while another's go on. An exporter drops the series of a GPU that has left the bus.
void report_silence(const HostReporter& reporter, const GpuTrack& gpu) {
  constexpr double kShortestSilence = 300;
  const double last = gpu.windows.last_time();
  const auto peer = std::ranges::find_if(reporter.track.gpus, [&](const auto& entry) {
    const double later = entry.second.windows.last_time();
    return later - last >= kShortestSilence && !gpu.windows.is_fresh((last + later) / 2);
  });
  if (peer == reporter.track.gpus.end() || !parse_number<unsigned>(gpu.entity->name)) {
    return;
  }
  const std::string text =
      fmt::format("GPU {}'s readings end {}, while GPU {}'s go on", gpu.entity->name, reporter.at(last), peer->first);
  if (!gpu.entity->workload.empty() && gpu.entity->workload == peer->second.entity->workload) {
    reporter
        .report(Id::gpu_missing, Severity::warning, subject_of(*gpu.entity),
                "its readings end before those of its job's other GPUs", {text}, last, last)
        .advise(Remedy::inspect, "Run gpusleuth doctor on the node.");
  } else if (reporter.host.empty()) {
    reporter.analysis.notes.push_back(text);
  } else {
    reporter.analysis.notes.push_back(fmt::format("{}: {}", reporter.host, text));
  }
}

}  // namespace

void report_faults(const HostReporter& reporter) {
  const bool only_now = reporter.settings.horizon.has_value();
  const auto is_reported = [&](const Episodes& seen) { return seen.active || (!only_now && seen.count > 0); };
  for (const auto& [name, gpu] : reporter.track.gpus) {
    if (!only_now && !gpu.is_down) {
      report_silence(reporter, gpu);
    }
    if (const Episodes& frozen = gpu.frozen.episodes; is_reported(frozen)) {
      report_episodes(reporter, gpu, frozen, Id::gpu_frozen, Severity::critical,
                      fmt::format("its readings stood still for {}", rough_duration(frozen.seconds)),
                      {fmt::format("every sample repeats {}; this was first seen {}",
                                   describe_key_readings(frozen.example), reporter.at(frozen.first))});
    }
    if (const Episodes& heat = gpu.heat.episodes; is_reported(heat)) {
      std::vector evidence{fmt::format("this was first seen {}; one of its readings: {}", reporter.at(heat.first),
                                       describe_key_readings(heat.example))};
      if (is_known(gpu.heat.peer_example.temperature)) {
        evidence.push_back("its host's other GPUs at a similar load: " + describe_key_readings(gpu.heat.peer_example));
      }
      report_episodes(reporter, gpu, heat, Id::gpu_hot, Severity::warning,
                      fmt::format("it ran hot for {}, and its clock fell", rough_duration(heat.seconds)), evidence);
    }
  }
}

}  // namespace gpusleuth::analysis
