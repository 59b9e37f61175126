#pragma once

#include <nlohmann/json.hpp>

#include <span>

#include "base/error.hpp"
#include "model/findings/finding.hpp"

namespace gpusleuth {

// With the keys that docs/doctor.md lists.
nlohmann::ordered_json finding_tree(const Finding& finding);

// The reverse. It throws nlohmann's exceptions for a tree of another shape.
Finding read_finding(const nlohmann::ordered_json& json);

// As {"schema": 1, "findings": [...]}: what an agent gives `fleet`, and what its history keeps.
std::string write_findings(std::span<const Finding> findings);
Result<std::vector<Finding>> read_findings(std::string_view text);

// Parses text from elsewhere, and passes over what is nested too deeply. It throws as read_finding() does.
nlohmann::ordered_json parse_shallow_json(std::string_view text);

}  // namespace gpusleuth
