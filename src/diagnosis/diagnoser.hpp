#pragma once

#include <memory>
#include <set>

#include "analysis/settings.hpp"
#include "doctor/fabric.hpp"
#include "doctor/ignore_rule.hpp"
#include "model/findings/agent_report.hpp"
#include "model/reports/analysis.hpp"

namespace gpusleuth {

namespace diagnosis {
struct State;
}

// The one judge. It is given what is known of a host: readings over time, facts, and what the host's own agent has
// found. At any moment it can say what all that shows: it runs doctor's rules and the rules over time, tells each fault
// once, links the causes and gives the verdict. Given several hosts, it keeps them apart and reports on all.
//
// It does no I/O, is for one thread, and its state is bounded for each GPU.
class Diagnoser {
 public:
  using Settings = analysis::Settings;

  // With a horizon in the settings the node is watched: only what holds now is reported, and the verdict is on the node
  // alone, whatever its jobs waste.
  explicit Diagnoser(Settings settings, std::vector<doctor::IgnoreRule> ignored = {});
  Diagnoser(Diagnoser&& other) noexcept;
  Diagnoser& operator=(Diagnoser&& other) noexcept;
  ~Diagnoser();

  // Points come in order of time.
  void observe(const Point& point);

  // Each of the next six replaces what the call before it said of that host.

  // `network` is that of the whole fleet, for a Diagnoser that has only a part of it.
  void set_facts(Facts facts, std::shared_ptr<const doctor::Fabric> network = nullptr);
  void set_agent_report(const std::string& host, std::optional<AgentReport> report);
  // Those of the user's own limits, with keys that lack the host.
  void set_limit_findings(const std::string& host, std::vector<Finding> findings);
  // What the rules found in a job's output and stacks while it ran. Those that name no host become this one's. They
  // give way to facts that show the same failure.
  void set_job_findings(const std::string& host, std::vector<Finding> findings);
  // The stacks that `run` has sampled, and its timelines.
  void set_job_profiles(const std::string& host, SharedList<Profile> profiles);
  // The host has answered at `time`, with GPUs of these names and no others. Those that it had before are missing.
  void set_listed_gpus(const std::string& host, double time, const std::set<std::string>& names);

  // What was read, for the report. Where a part was dropped, the verdict is never "healthy".
  void set_inputs(std::vector<Input> inputs);

  // The points' times lack so many more seconds by which the machine's clock was set ahead. Reports add them.
  void note_clock_step(double seconds);

  // Judges the last window too, however short it is.
  void finish();

  [[nodiscard]] Analysis conclude() const;

  // finish() and conclude() in one, for a Diagnoser that is done. It spares a copy of the facts.
  Analysis conclude_finally() &&;

  [[nodiscard]] std::set<std::string> hosts_with_readings() const;

  // The causes and costs of the jobs that have left their node, which are then forgotten. Nothing while there are only
  // a few.
  std::optional<Analysis> conclude_ended_jobs();

  // For a bill, and far cheaper than conclude(): each GPU's time with its present job, up to the last closed window.
  [[nodiscard]] std::vector<EntitySummary> present_periods() const;
  // The same of the jobs before, which are then forgotten.
  std::vector<EntitySummary> remove_ended_periods();

  // Of each GPU that has had a sample since the last call.
  std::vector<Pace> take_paces();

  // Empty while the GPU works; else why it does not, as one of kGpuStateNames or "frozen".
  [[nodiscard]] std::string_view down_reason(const Entity& gpu) const;

  // After a long silence. Only which GPUs each host has is kept.
  void forget_readings();

  // What it has learnt from points. Every later release loads what this one saves.
  [[nodiscard]] std::string save() const;
  Status load(std::string_view saved);

 private:
  std::unique_ptr<diagnosis::State> state_;
};

// For hosts of which only facts are known, as after a look at a live node.
Report diagnose_facts(std::vector<Facts> hosts, std::vector<doctor::IgnoreRule> ignored = {});

// A watched node's first windows would decide alone, so its rules over time wait for this many seconds of readings.
inline constexpr double kShortestWatch = 59;

// How far back the causes of a watched node reach, in seconds.
inline constexpr double kWatchHorizon = 600;

}  // namespace gpusleuth
