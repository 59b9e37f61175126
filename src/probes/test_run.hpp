#pragma once

#include "model/facts/command_record.hpp"
#include "probes/test_plan.hpp"

namespace gpusleuth {

struct TestOutcome {
  Facts facts;                         // results and gaps alone; their evidence has the name of the first record
  std::vector<CommandRecord> records;  // the test's own first
  bool was_cut_short = false;          // by the deadline or by a signal
};

// Runs one step until it ends, reaches its limit or the deadline, or is interrupted, and leaves no process behind.
// `name` names its record. A test that fails to run gives a gap in the facts, never an error.
TestOutcome run_test(const TestPlan& plan, const TestStep& step, const std::optional<Peer>& peer,
                     const std::string& name, TimePoint deadline);

}  // namespace gpusleuth
