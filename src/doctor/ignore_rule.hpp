#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/findings/finding.hpp"

namespace gpusleuth::doctor {

// One entry of --ignore, in the form ID[:CODE][@SUBJECT]. The id may contain a `*`, and the subject may be a host.
struct IgnoreRule {
  std::string id;
  std::optional<unsigned> code;
  std::string subject;

  [[nodiscard]] bool matches(const Finding& finding) const;
  bool operator==(const IgnoreRule&) const = default;
};

// Parses entries that commas separate. An id that matches no finding is an error, so that a typing mistake cannot go
// unnoticed.
Result<std::vector<IgnoreRule>> parse_ignore_rules(std::string_view list);

}  // namespace gpusleuth::doctor
