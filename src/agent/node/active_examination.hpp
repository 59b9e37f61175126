#pragma once

#include <span>

#include "agent/node/examination.hpp"
#include "doctor/ignore_rule.hpp"
#include "model/facts/command_record.hpp"
#include "probes/test_plan.hpp"

namespace gpusleuth {

struct ActiveExamination {
  TestSettings tests;
  std::optional<Duration> timeout;  // of the whole
  std::optional<Baseline> baseline;
  std::vector<doctor::IgnoreRule> ignored;
};

struct TestedNode {
  Facts facts;
  std::vector<CommandRecord> records;
};

// What the tests would be, in words.
Result<std::string> preview_tests(const Examination& passive, const ActiveExamination& active);

// Looks at the node, tests its layers bottom up, and looks again for what the load has brought out. It shows its
// progress on standard error. Unless it is a gate, it fails for GPUs that are in use.
Result<TestedNode> test_node(const Examination& passive, const ActiveExamination& active);

}  // namespace gpusleuth
