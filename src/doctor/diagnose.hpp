#pragma once

#include <span>
#include <vector>

#include "doctor/fabric.hpp"
#include "doctor/ignore_rule.hpp"
#include "model/reports/report.hpp"

namespace gpusleuth::doctor {

// Runs every rule of a node on every host, and gives the findings and what was checked, but no verdict: the Diagnoser
// goes on from there. It reads nothing but its arguments, so a live node and its bundle agree. `network` is that of the
// whole fleet, where `hosts` are only a part of it. judge_jobs() adds what is known of jobs.
Report apply_rules(std::vector<Facts> hosts, const Fabric* network = nullptr);

// Sets `caused_by` where it is empty, and then ends the findings that the user has asked to ignore.
void link_and_ignore(std::vector<Finding>& findings, std::span<const IgnoreRule> ignored);

// What other nodes are to be held against.
Baseline baseline_of(const Facts& facts);

}  // namespace gpusleuth::doctor
