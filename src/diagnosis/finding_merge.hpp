#pragma once

// How the findings of one host become one list, in which each fault stands once.

#include "model/findings/agent_report.hpp"

namespace gpusleuth::diagnosis {

// Adds the finding, or joins it with one of the same id, code and subject. The result is worded as the graver of the
// two, and of equals as the one that was there first. The other adds its evidence and its times.
void merge_finding(std::vector<Finding>& findings, Finding other);

// Replaces the faults that we found in a node's readings with those that its agent has found, as far as the agent has
// judged the same time. `is_watched` says that all findings are about the present.
void defer_to_agent(std::vector<Finding>& findings, const std::string& host, const AgentReport& report,
                    bool is_watched);

// Rewords an alarm whose last episode has ended, so that it asks for no reset or reboot that is no longer needed. It
// keeps its severity, since a report on a span holds all faults of that span.
void note_recovery(Finding& finding);

}  // namespace gpusleuth::diagnosis
