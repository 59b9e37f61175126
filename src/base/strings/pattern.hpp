#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace re2 {
class RE2;
}

namespace gpusleuth {

// Views into the text that was searched. Group 0 is the whole match; one that took no part is empty.
struct Match {
  bool found = false;
  std::array<std::string_view, 10> groups{};

  explicit operator bool() const { return found; }
  std::string_view operator[](size_t group) const { return groups.at(group); }

  [[nodiscard]] std::string text(size_t group) const { return std::string(groups.at(group)); }
  [[nodiscard]] std::optional<double> number(size_t group) const { return parse_number<double>(groups.at(group)); }
  [[nodiscard]] std::optional<unsigned> whole(size_t group, int base = 10) const {
    return parse_number<unsigned>(groups.at(group), base);
  }
};

// A regular expression in RE2's syntax, over bytes. It takes linear time whatever the text.
class Pattern {
 public:
  // Throws if the expression is wrong, which is a bug of ours.
  explicit Pattern(std::string_view expression);
  ~Pattern();

  // What is wrong with an expression of the user's; empty if nothing is.
  static std::string problem_with(std::string_view expression);

  // The first match anywhere in the text.
  [[nodiscard]] Match find(std::string_view text) const { return find_from(text, 0); }

  [[nodiscard]] std::vector<Match> find_all(std::string_view text) const;

  // Replaces, in every match, the first group that took part or, where none did, all of it.
  [[nodiscard]] std::string replace(std::string_view text,
                                    const std::function<std::string(std::string_view)>& replacement) const;

 private:
  [[nodiscard]] Match find_from(std::string_view text, size_t start) const;

  std::unique_ptr<re2::RE2> compiled_;
};

}  // namespace gpusleuth
