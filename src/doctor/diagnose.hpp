#pragma once

#include <span>
#include <vector>

#include "doctor/ignore_rule.hpp"
#include "doctor/rdma_network.hpp"
#include "model/reports/report.hpp"

namespace gpusleuth::doctor {

// Runs every rule about a node on every host. The report has the findings and what was checked, but no verdict yet: the
// Diagnoser goes on with judge_jobs(), link_and_ignore() and conclude(). If `hosts` are only a part of a fleet, pass
// the whole fleet's `network`. This reads nothing but its arguments, so a live node and its bundle give the same
// result.
Report apply_rules(std::vector<Facts> hosts, const RdmaNetwork* network = nullptr);

// Sets `caused_by` where it is empty, and then ends the findings that the user has asked to ignore.
void link_and_ignore(std::vector<Finding>& findings, std::span<const IgnoreRule> ignored);

// Makes a baseline from a good node's test results, with which other nodes can be compared.
Baseline baseline_of(const Facts& facts);

}  // namespace gpusleuth::doctor
