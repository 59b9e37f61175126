#pragma once

// Small functions on text. They work on bytes, and "blank" means ASCII white space, line ends included. A string_view
// that one of them returns points into its argument, so do not pass a temporary string.

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace gpusleuth {

// Removes the blanks from both ends.
std::string_view trim(std::string_view text);

// These two change only ASCII letters.
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// Keeps empty pieces and trims none, so there is always at least one piece.
std::vector<std::string_view> split(std::string_view text, char separator);
// Accepts LF, CRLF and CR, and returns the lines without them. A final line break starts no further line.
std::vector<std::string_view> split_lines(std::string_view text);

// Splits at runs of blanks. No word is empty.
std::vector<std::string_view> split_words(std::string_view text);

// Removes the first word, and the blanks before it, from `text`. Returns the word, or "" if there is none left.
std::string_view consume_word(std::string_view& text);

// Returns the text before and after the first separator. Without one, the first part is the whole text.
std::pair<std::string_view, std::string_view> cut(std::string_view text, std::string_view separator);

// Joins strings, or integers in decimal.
template <class Range>
std::string join(const Range& pieces, std::string_view separator) {
  std::string joined;
  bool first = true;
  for (const auto& piece : pieces) {
    if (!std::exchange(first, false)) {
      joined += separator;
    }
    if constexpr (std::is_integral_v<std::remove_cvref_t<decltype(piece)>>) {
      joined += std::to_string(piece);
    } else {
      joined += piece;
    }
  }
  return joined;
}

// Returns "1 link" or "3 links". The noun's plural must end in a plain "s".
std::string counted(double count, std::string_view noun);

// Trims the text, and replaces each run of blanks by one space.
std::string squeeze(std::string_view text);

// Returns the finite number that the text starts with, as in "1980 MHz" or "16x". Absent if there is none.
std::optional<double> leading_number(std::string_view text);

// Whether `word` equals one of the blank-separated words in `list`: is_one_of(state, "up down").
bool is_one_of(std::string_view word, std::string_view list);

// Whether `text` contains any of the bar-separated `parts`: contains_any(line, "timed out|refused").
bool contains_any(std::string_view text, std::string_view parts);

// Whether `pattern` matches the whole text. `*` stands for any run of characters, and nothing else is special.
bool matches_glob(std::string_view pattern, std::string_view text);

// Returns "; did you mean X?" for the end of an error message, or "" if no candidate is within a few typing errors.
std::string suggestion(std::string_view typed, std::span<const std::string_view> candidates);

// Absent unless the whole text, apart from blanks around it, is one finite number that fits T. A leading "+" is
// refused, and the locale plays no part. `base` is for integers; with 16, a leading "0x" is allowed.
template <class T>
std::optional<T> parse_number(std::string_view text, [[maybe_unused]] int base = 10) {
  text = trim(text);
  T value{};
  std::from_chars_result result{};
  if constexpr (std::is_floating_point_v<T>) {
    result = std::from_chars(text.data(), text.data() + text.size(), value);
    if (!std::isfinite(value)) {
      return std::nullopt;
    }
  } else {
    if (base == 16 && text.starts_with("0x")) {
      text.remove_prefix(2);
    }
    result = std::from_chars(text.data(), text.data() + text.size(), value, base);
  }
  if (result.ec != std::errc() || result.ptr != text.data() + text.size()) {
    return std::nullopt;
  }
  return value;
}

// Returns the text of a C array up to its NUL, or all of it if it has none.
inline std::string from_c_array(std::span<const char> array) {
  const std::string_view whole(array.data(), array.size());
  return std::string(whole.substr(0, whole.find('\0')));
}

}  // namespace gpusleuth
