#pragma once

// Findings that are made outside doctor's rules, or arrive by name: from an agent, a history or Flink.

#include "model/findings/finding.hpp"

namespace gpusleuth {

// With the catalogue's words. An id of a later release becomes fleet.other, so that its alarm is not lost.
Finding finding_named(std::string_view id, Severity severity, const std::string& host, Subject subject,
                      std::optional<unsigned> code = {});

Finding make_finding(FindingId id, Severity severity, const std::string& host, Subject subject, std::string summary,
                     Evidence evidence, std::string_view variant = {});

Finding unreachable(const std::string& host, const std::string& problem, const std::string& source);

// As a text that lasts.
std::string_view subject_kind(std::string_view name);

std::optional<Remedy> find_remedy(std::string_view name);
std::optional<Severity> find_severity(std::string_view name);

}  // namespace gpusleuth
