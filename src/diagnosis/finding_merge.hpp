#pragma once

// How the findings of one host become one list, in which each fault stands once.

#include "model/findings/agent_report.hpp"

namespace gpusleuth::diagnosis {

// Adds the finding, or joins it with one of the same id, code and subject. The graver speaks, and of equals the one
// that was there first. The other adds its evidence and its times.
void merge_finding(std::vector<Finding>& findings, Finding other);

// Replaces the node's faults that were found in its readings, as far as its agent has judged the same time.
// `is_watched` says that the findings are all of the present.
void defer_to_agent(std::vector<Finding>& findings, const std::string& host, const AgentReport& report,
                    bool is_watched);

// Rewords an alarm whose last episode has ended, so that it asks for no reset or reboot that is no longer needed. It
// keeps its severity, since a report on a span holds all faults of that span.
void note_recovery(Finding& finding);

}  // namespace gpusleuth::diagnosis
