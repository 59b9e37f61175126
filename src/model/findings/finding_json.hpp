#pragma once

#include <nlohmann/json.hpp>

#include <span>

#include "base/error.hpp"
#include "model/findings/finding.hpp"

namespace gpusleuth {

// The finding as a JSON object, with the keys that docs/doctor.md lists.
nlohmann::ordered_json finding_tree(const Finding& finding);

// The reverse of finding_tree(). Throws nlohmann's exceptions for JSON of another shape.
Finding read_finding(const nlohmann::ordered_json& json);

// Write and read {"schema": 1, "findings": [...]}, which an agent sends to `fleet` and keeps in its history.
std::string write_findings(std::span<const Finding> findings);
Result<std::vector<Finding>> read_findings(std::string_view text);

// Parses untrusted JSON, and drops whatever is nested more than 16 levels deep. Throws as read_finding() does.
nlohmann::ordered_json parse_shallow_json(std::string_view text);

}  // namespace gpusleuth
