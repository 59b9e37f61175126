#pragma once

// A made-up fleet. It tests the rules, and proves nothing about real jobs.

#include "analyser_support.hpp"
#include "fleet/fleet_diagnoser.hpp"
#include "fleet/streaming/frame_wire.hpp"

namespace gpusleuth {

using Plot = std::function<Values(unsigned node, unsigned gpu, double second)>;

struct MadeUpFleet {
  unsigned nodes = 4;
  unsigned gpus = 2;
  double step = 5;
  std::function<std::string(unsigned node, double second)> job = [](unsigned /*node*/, double /*second*/) {
    return "job 1";
  };

  // A frame of each node at each step. A GPU without values is left out.
  [[nodiscard]] std::vector<fleet::WireFrame> frames(double seconds, const Plot& plot) const {
    std::vector<fleet::WireFrame> all;
    for (int tick = 0; tick * step < seconds; ++tick) {
      for (unsigned node = 0; node < nodes; ++node) {
        const double time = Scene::kStart + (tick * step);
        fleet::WireFrame frame{fmt::format("n{}", node), static_cast<int64_t>(time * 1000)};
        for (unsigned gpu = 0; gpu < gpus; ++gpu) {
          Values values = plot(node, gpu, tick * step);
          values[Signal::power] += tick * 7 % 11;
          const Entity entity{EntityKind::gpu, frame.host, std::to_string(gpu), "NVIDIA H100 80GB HBM3",
                              job(node, tick * step)};
          frame.points.insert(frame.points.end(), values.has_any() ? 1 : 0,
                              {time, std::make_shared<Entity>(entity), values});
        }
        all.insert(all.end(), frame.points.empty() ? 0 : 1, frame);
      }
    }
    return all;
  }

  [[nodiscard]] FleetReport report(double seconds, const Plot& plot, bool watched = false) const {
    fleet::FleetState seen({}, watched);
    fleet::FleetDiagnoser survey(seen);
    for (const fleet::WireFrame& frame : frames(seconds, plot)) {
      std::ranges::for_each(frame.points, [&](const Point& point) { survey.observe(point); });
    }
    watched ? survey.close_period() : survey.finish();
    return fleet::report_on(seen);
  }

  // Those above information that follow from no other, as "n2 cause.hang", or "job cause.starved" for a job's own.
  [[nodiscard]] std::set<std::string> alarms(double seconds, const Plot& plot, bool watched = false) const {
    std::set<std::string> found;
    for (const Finding& finding : report(seconds, plot, watched).report.findings) {
      if (finding.severity > Severity::info && finding.caused_by.empty()) {
        found.insert((is_job_problem(finding) ? "job" : finding.host) + " " + finding.full_id());
      }
    }
    return found;
  }
};

inline Values held_back() {
  return training({{Signal::sm_active, 0.58}, {Signal::tensor_active, 0.36}, {Signal::power, 600}});
}

}  // namespace gpusleuth
