#pragma once

#include <span>

#include "agent/node/node_check.hpp"
#include "doctor/ignore_rule.hpp"
#include "model/facts/command_record.hpp"
#include "probes/test_plan.hpp"

namespace gpusleuth {

// The options of `doctor --active`.
struct ActiveCheckOptions {
  TestSettings tests;
  std::optional<Duration> timeout;   // for all tests together; absent for none
  std::optional<Baseline> baseline;  // earlier results to compare with
  std::vector<doctor::IgnoreRule> ignored;
};

// The node's state with the results of the tests, and the output of each command that ran.
struct TestedNode {
  Facts facts;
  std::vector<CommandRecord> records;
};

// Describes the tests that test_node() would run, without running them.
Result<std::string> preview_tests(const NodeCheckOptions& passive, const ActiveCheckOptions& active);

// Checks the node, tests its layers from the bottom up, and checks it again for faults that the load has brought out.
// It shows its progress on standard error. If a GPU is in use it fails, or with `is_gate` returns that as a gap.
Result<TestedNode> test_node(const NodeCheckOptions& passive, const ActiveCheckOptions& active);

}  // namespace gpusleuth
