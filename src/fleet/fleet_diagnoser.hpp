#pragma once

#include <unordered_map>

#include "diagnosis/diagnoser.hpp"
#include "fleet/fleet_state.hpp"
#include "fleet/jobs/job_track.hpp"

namespace gpusleuth::fleet {

// Runs a Diagnoser for each host of a fleet, compares the nodes of each job, and writes the results into a FleetState,
// which must outlive it. It is not thread-safe.
class FleetDiagnoser {
 public:
  explicit FleetDiagnoser(FleetState& fleet_state) : fleet_state_(fleet_state) {}

  // The points of all hosts together must come in the order of their times.
  void observe(const Point& point);

  // Returns the host's Diagnoser, so that the caller can give it facts or an agent's report. An unknown host is added.
  // The reference is valid until forget() or finish().
  Diagnoser& diagnoser_of(const std::string& host) { return host_named(host).diagnoser; }

  // Judges what has arrived so far. For a watched fleet, this also updates the nodes in the FleetState.
  void close_period();

  // Writes the final results of a fleet that is not watched. Call it once, after the last point.
  void finish();

  [[nodiscard]] std::set<std::string> hosts() const;

  void forget(const std::string& host) { hosts_.erase(host); }

 private:
  struct Host {
    Diagnoser diagnoser;
    bool has_new_input = false;
    NodeState ended;  // the findings of its ended jobs, and each GPU's latest
  };

  // Nodes are scraped at different moments, so one period may hold only some of a job's.
  struct PendingParts {
    std::map<std::string, JobPart> parts;
    std::map<std::string, double> due;  // the Unix time of each host's next sample
  };

  [[nodiscard]] std::optional<double> horizon() const;
  void close(const std::string& name, Host& host);
  Host& host_named(const std::string& name);
  void compare(const std::string& job_step, PendingParts& pending);
  void keep_results(const std::string& name, Host& host, Analysis analysis);

  FleetState& fleet_state_;
  std::unordered_map<std::string, Host> hosts_;
  std::map<std::string, PendingParts> pending_;  // by job step
  std::map<std::string, JobTrack> jobs_;
  double period_end_ = kUnknown;
  double time_ = kUnknown;
  size_t ended_jobs_ = 0;
};

}  // namespace gpusleuth::fleet
