#include "base/strings/pattern.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <stdexcept>

namespace gpusleuth {
namespace {

// Where the search for the next match starts.
size_t position_after(const Match& match, std::string_view text) {
  return static_cast<size_t>(match[0].data() - text.data()) + std::max<size_t>(match[0].size(), 1);
}

}  // namespace

Pattern::Pattern(std::string_view expression)
    : compiled_(std::make_unique<re2::RE2>(std::string(expression), re2::RE2::Latin1)) {
  if (!compiled_->ok() || compiled_->NumberOfCapturingGroups() >= static_cast<int>(Match().groups.size())) {
    throw std::logic_error("bad regular expression: " + std::string(expression));
  }
}

Pattern::~Pattern() = default;

std::string Pattern::problem_with(std::string_view expression) {
  re2::RE2::Options options(re2::RE2::Latin1);
  options.set_log_errors(false);
  const re2::RE2 compiled(std::string(expression), options);
  if (compiled.NumberOfCapturingGroups() >= static_cast<int>(Match().groups.size())) {
    return "it has more than 9 groups";
  }
  return compiled.error();
}

bool Pattern::occurs_in(std::string_view text) const {
  return compiled_->Match({text.data(), text.size()}, 0, text.size(), re2::RE2::UNANCHORED, nullptr, 0);
}

Match Pattern::find_from(std::string_view text, size_t start) const {
  Match match;
  std::array<re2::StringPiece, 10> pieces;
  const int count = compiled_->NumberOfCapturingGroups() + 1;
  match.found =
      compiled_->Match({text.data(), text.size()}, start, text.size(), re2::RE2::UNANCHORED, pieces.data(), count);
  for (size_t i = 0; match.found && i < static_cast<size_t>(count); ++i) {
    match.groups.at(i) = {pieces.at(i).data(), pieces.at(i).size()};
  }
  return match;
}

std::vector<Match> Pattern::find_all(std::string_view text) const {
  std::vector<Match> matches;
  for (size_t at = 0; at < text.size();) {
    const Match match = find_from(text, at);
    if (!match) {
      break;
    }
    matches.push_back(match);
    at = position_after(match, text);
  }
  return matches;
}

std::string Pattern::replace(std::string_view text,
                             const std::function<std::string(std::string_view)>& replacement) const {
  std::string out;
  size_t copied = 0;
  // One match at a time, since a list of them can take many times the text's size.
  for (size_t at = 0; at < text.size();) {
    const Match match = find_from(text, at);
    if (!match) {
      break;
    }
    at = position_after(match, text);
    const auto* group = std::find_if_not(match.groups.begin() + 1, match.groups.end(),
                                         [](std::string_view found) { return found.empty(); });
    std::string_view part = match[0];
    if (group != match.groups.end()) {
      part = *group;
    }
    const auto start = static_cast<size_t>(part.data() - text.data());
    out.append(text.substr(copied, start - copied)).append(replacement(part));
    copied = start + part.size();
  }
  return out.append(text.substr(copied));
}

}  // namespace gpusleuth
