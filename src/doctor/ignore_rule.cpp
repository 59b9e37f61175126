#include "doctor/ignore_rule.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth::doctor {

bool IgnoreRule::matches(const Finding& finding) const {
  return matches_glob(id, info(finding.id).name) && (!code || code == finding.code) &&
         (subject.empty() || finding.subject.is_called(subject) || subject == finding.host);
}

Result<std::vector<IgnoreRule>> parse_ignore_rules(std::string_view list) {
  std::vector<std::string_view> names;
  std::ranges::transform(kFindings, std::back_inserter(names), &FindingInfo::name);
  std::vector<IgnoreRule> rules;
  for (const std::string_view entry : split(list, ',')) {
    const auto [what, subject] = cut(trim(entry), "@");
    const auto [id, code] = cut(what, ":");
    const IgnoreRule& rule =
        rules.emplace_back(IgnoreRule{std::string(id), parse_number<unsigned>(code), std::string(subject)});
    if (std::ranges::none_of(names, [&](std::string_view name) { return matches_glob(rule.id, name); })) {
      std::string hint = suggestion(id, names);
      if (hint.empty()) {
        hint = "; docs/findings.md lists them";
      }
      return fail("'{}' is not the id of a finding{}", id, hint);
    }
    if ((contains(what, ":") && !rule.code) || (contains(entry, "@") && subject.empty())) {
      return fail("'{}' does not have the form ID[:CODE][@SUBJECT], as in gpu.xid:94@3", entry);
    }
  }
  return rules;
}

}  // namespace gpusleuth::doctor
