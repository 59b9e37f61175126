#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace re2 {
class RE2;
}

namespace gpusleuth {

// The result of a search. Its groups are views into the text that was searched, and are valid as long as that is.
// Group 0 is the whole match. A group that took no part is empty, and so are all groups if nothing was found.
struct Match {
  bool found = false;
  std::array<std::string_view, 10> groups{};

  explicit operator bool() const { return found; }
  std::string_view operator[](size_t group) const { return groups.at(group); }

  [[nodiscard]] std::string text(size_t group) const { return std::string(groups.at(group)); }

  // These two are absent if the group is empty, is no number, or is out of the type's range.
  [[nodiscard]] std::optional<double> number(size_t group) const { return parse_number<double>(groups.at(group)); }
  [[nodiscard]] std::optional<unsigned> whole(size_t group, int base = 10) const {
    return parse_number<unsigned>(groups.at(group), base);
  }
};

// Of the groups of a pattern's alternatives, or of several patterns, returns the first that took part.
inline std::string_view first_nonempty(std::initializer_list<std::string_view> groups) {
  for (const std::string_view group : groups) {
    if (!group.empty()) {
      return group;
    }
  }
  return {};
}

// A regular expression in RE2's syntax, which matches bytes and not Unicode characters. A search takes linear time
// whatever the text. Compiling is slow, so patterns are usually static; any number of threads may search with one.
class Pattern {
 public:
  // Throws std::logic_error if the expression is wrong or has more than 9 groups. Check an expression that comes from
  // the user with problem_with() first.
  explicit Pattern(std::string_view expression);
  ~Pattern();

  // Says what is wrong with the expression, or returns an empty string if the constructor accepts it.
  static std::string problem_with(std::string_view expression);

  // The first match anywhere in the text.
  [[nodiscard]] Match find(std::string_view text) const { return find_from(text, 0); }

  // Whether there is a match. On a long text this can be a hundred times quicker than find(), which locates the groups.
  [[nodiscard]] bool occurs_in(std::string_view text) const;

  // As find(), but a text that lacks `hint` has no match. Use it for a pattern that is tried on many lines and fits
  // few, since looking for a fixed text is many times quicker than a search.
  [[nodiscard]] Match find_with_hint(std::string_view text, std::string_view hint) const {
    if (!contains(text, hint)) {
      return {};
    }
    return find(text);
  }

  // All matches that do not overlap, in the order of the text.
  [[nodiscard]] std::vector<Match> find_all(std::string_view text) const;

  // Replaces, in every match, the first group that took part or, where none did, all of it.
  [[nodiscard]] std::string replace(std::string_view text,
                                    const std::function<std::string(std::string_view)>& replacement) const;

 private:
  [[nodiscard]] Match find_from(std::string_view text, size_t start) const;

  std::unique_ptr<re2::RE2> compiled_;
};

}  // namespace gpusleuth
