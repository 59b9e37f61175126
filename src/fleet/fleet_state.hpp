#pragma once

#include "doctor/ignore_rule.hpp"
#include "fleet/fleet_bill.hpp"
#include "fleet/heat_rows.hpp"
#include "fleet/streaming/records.hpp"

namespace gpusleuth::fleet {

// Everything that is known about a fleet, from whichever input. A Gatherer fills it in, and report_on() turns it into a
// report. It is not thread-safe.
struct FleetState {
  // A `watched` fleet is read again and again, and judged as it is now. Any other is judged once, over its whole span.
  FleetState(Prices prices, bool watched) : is_watched(watched), costs(std::move(prices)), heat(watched) {}

  // Replaces the state of a node in a watched fleet, and bills the time since its previous state.
  void renew(NodeState state);
  // Applies a record about a node or a job.
  void observe(Record record);
  void forget(const std::string& host);

  // Raises the GPU's lost share to what its job loses to stragglers. A GPU that waits for another node looks busy, so
  // its own readings do not show that loss.
  void add_job_loss(EntitySummary& gpu) const;

  bool is_watched;
  std::string source;       // the input, as evidence cites it
  double start = kUnknown;  // of the readings, in Unix seconds
  double end = kUnknown;

  std::map<std::string, NodeState> nodes;
  std::map<std::string, std::vector<Finding>> jobs;  // by job step
  std::map<std::string, double> job_losses;          // the fraction of its time that each job loses to stragglers
  FleetBill costs;
  std::shared_ptr<const MonthlyBill> agent_bills;  // the agents' own, summed; it replaces the months of `costs`
  HeatRows heat;

  std::vector<Input> inputs;
  std::vector<std::string> notes;
  std::string outage;  // why the last refresh failed, which makes all of this stale; empty if it did not
};

// Adds what shows only across nodes, links causes, applies the ignore rules, and ranks the nodes by need of attention.
FleetReport report_on(const FleetState& fleet_state, std::span<const doctor::IgnoreRule> ignored = {});

}  // namespace gpusleuth::fleet
