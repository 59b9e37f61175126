#pragma once

// Makes findings outside doctor's rules, and from ids that arrive as text: from an agent, a history or Flink.

#include "model/findings/finding.hpp"

namespace gpusleuth {

// Makes a finding with the meaning and action from findings.inc, and without evidence. An id that this release does not
// know becomes fleet.other, so that the alarm is not lost.
Finding finding_named(std::string_view id, Severity severity, const std::string& host, Subject subject,
                      std::optional<unsigned> code = {});

// Makes a finding with its key, and with the layer, remedy and action from findings.inc.
Finding make_finding(FindingId id, Severity severity, const std::string& host, Subject subject, std::string summary,
                     Evidence evidence, std::string_view variant = {});

// A fleet.unreachable finding. `problem` and `source` become its evidence.
Finding unreachable(const std::string& host, const std::string& problem, const std::string& source);

// Returns a string literal equal to `name`, which Subject::kind can safely point to. An unknown name gives "host".
std::string_view subject_kind(std::string_view name);

// The reverse of name_of(). Absent for an unknown name.
std::optional<Remedy> find_remedy(std::string_view name);
std::optional<Severity> find_severity(std::string_view name);

}  // namespace gpusleuth
