#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/findings/finding.hpp"

namespace gpusleuth::doctor {

// ID[:CODE][@SUBJECT], where the id may hold a star.
struct IgnoreRule {
  std::string id;
  std::optional<unsigned> code;
  std::string subject;

  [[nodiscard]] bool matches(const Finding& finding) const;
  bool operator==(const IgnoreRule&) const = default;
};

// Separated by commas. An id that no finding has is an error: a gate must not trust a typing slip.
Result<std::vector<IgnoreRule>> parse_ignore_rules(std::string_view list);

}  // namespace gpusleuth::doctor
