#pragma once

#include "doctor/ignore_rule.hpp"
#include "fleet/cost_book.hpp"
#include "fleet/heat_rows.hpp"
#include "fleet/stream/records.hpp"

namespace gpusleuth::fleet {

// All that has been gathered of a fleet, from whatever input.
struct Observations {
  // A fleet that is watched is judged as it is now, and any other over its whole span.
  Observations(Prices prices, bool watched) : is_watched(watched), costs(std::move(prices)), heat(watched) {}

  // For a fleet that is watched. It charges the time since the node's state before.
  void renew(NodeState state);
  void observe(Record record);
  void forget(const std::string& host);

  // A GPU that waits for another node looks busy, so only its job knows that loss.
  void add_job_loss(EntitySummary& gpu) const;

  bool is_watched;
  std::string source;
  double start = kUnknown;
  double end = kUnknown;

  std::map<std::string, NodeState> nodes;
  std::map<std::string, std::vector<Finding>> jobs;  // by team
  std::map<std::string, double> job_losses;          // by job
  CostBook costs;
  std::shared_ptr<const MonthlyBill> agent_bills;  // summed. Where set, it stands for the months of `costs`.
  HeatRows heat;

  std::vector<Input> inputs;
  std::vector<std::string> notes;
  std::string outage;  // why the last look failed, so that all this is from before
};

FleetReport report_on(const Observations& seen, std::span<const doctor::IgnoreRule> ignored = {});

}  // namespace gpusleuth::fleet
