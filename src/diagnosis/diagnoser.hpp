#pragma once

#include <memory>
#include <set>

#include "analysis/settings.hpp"
#include "doctor/ignore_rule.hpp"
#include "doctor/rdma_network.hpp"
#include "model/findings/agent_report.hpp"
#include "model/reports/analysis.hpp"

namespace gpusleuth {

namespace diagnosis {
struct State;
}

// Makes every report. It is given what is known of a host: readings over time, facts, and what the host's own agent has
// found. At any moment it can say what all that shows. It runs doctor's rules and the rules over time, reports each
// fault once, links causes to their effects and gives the verdict. Given several hosts, it keeps them apart and reports
// on all.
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

  // Each host's points must come in order of time.
  void observe(const Point& point);

  // Each of the next six functions replaces what its previous call said of that host.
  //
  // Sets the facts of `facts.host`. `network` is that of the whole fleet, for a Diagnoser that has only a part of it.
  void set_facts(Facts facts, std::shared_ptr<const doctor::RdmaNetwork> network = nullptr);
  // Sets what the host's own agent has found, which takes the place of our findings on the node's faults.
  void set_agent_report(const std::string& host, std::optional<AgentReport> report);
  // Sets the violations of the user's own limits. Their keys must not include the host.
  void set_limit_findings(const std::string& host, std::vector<Finding> findings);
  // Sets what the rules found in a job's output and stacks while it ran. Findings that name no host become this host's.
  // They give way to facts that show the same failure.
  void set_job_findings(const std::string& host, std::vector<Finding> findings);
  // Sets the stacks that `run` has sampled, and its timelines.
  void set_job_profiles(const std::string& host, SharedList<Profile> profiles);
  // The host has answered at `time`, with GPUs of these names and no others. Those that it had before are missing.
  void set_listed_gpus(const std::string& host, double time, const std::set<std::string>& names);

  // Lists what was read, for the report. Where a part was dropped, the verdict is never "healthy".
  void set_inputs(std::vector<Input> inputs);

  // Notes that the machine's clock was set ahead by `seconds`, while the points' times go on as before. Reports add the
  // sum of these steps to their times.
  void note_clock_step(double seconds);

  // Judges the last window too, however short it is.
  void finish();

  // Returns the report on all that it has been given, without the window that is still open.
  [[nodiscard]] Analysis conclude() const;

  // finish() and conclude() in one, for a Diagnoser that is done. It spares a copy of the facts.
  Analysis conclude_finally() &&;

  [[nodiscard]] std::set<std::string> hosts_with_readings() const;

  // Returns the causes and costs of the jobs that have left their node, and forgets those jobs. Absent while there are
  // only a few of them.
  std::optional<Analysis> conclude_ended_jobs();

  // Returns each GPU's time with its present job, up to the last closed window. It is for a bill, and far cheaper than
  // conclude().
  [[nodiscard]] std::vector<EntitySummary> present_periods() const;
  // Returns the same for the GPUs' earlier jobs, and forgets those.
  std::vector<EntitySummary> remove_ended_periods();

  // Returns the means since the last call, for each GPU that has had a sample since then.
  std::vector<Pace> collect_paces();

  // Returns why the GPU does not work, as one of kGpuStateNames or "frozen". It is empty while the GPU works. The view
  // is valid until the next point.
  [[nodiscard]] std::string_view down_reason(const Entity& gpu) const;

  // Forgets all that the points have shown, except which GPUs each host has. Call it after a long silence.
  void forget_readings();

  // Returns what the points have shown as bytes, without the facts and the settings. Every later release can load them.
  [[nodiscard]] std::string save() const;
  // Replaces that part of the state. Fails, and changes nothing, for bytes that are damaged or from a newer release.
  Status load(std::string_view saved);

 private:
  std::unique_ptr<diagnosis::State> state_;
};

// Returns the report on hosts of which only facts are known, as after `doctor` has examined a live node.
Report diagnose_facts(std::vector<Facts> hosts, std::vector<doctor::IgnoreRule> ignored = {});

// A watched node's first windows would decide alone, so its rules over time wait for this many seconds of readings.
inline constexpr double kShortestWatch = 59;

// How far back the causes of a watched node reach, in seconds.
inline constexpr double kWatchHorizon = 600;

}  // namespace gpusleuth
