#pragma once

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

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// Keeps empty pieces, and trims none.
std::vector<std::string_view> split(std::string_view text, char separator);
// Accepts LF, CRLF and CR. A final line break starts no further line.
std::vector<std::string_view> split_lines(std::string_view text);
std::vector<std::string_view> split_words(std::string_view text);

// Removes the first word from the text and returns it.
std::string_view consume_word(std::string_view& text);

// The text around the first separator; without one, all of it and nothing.
std::pair<std::string_view, std::string_view> cut(std::string_view text, std::string_view separator);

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

// "1 link", "3 links".
std::string counted(double count, std::string_view noun);

// Trimmed, with each run of blanks made one.
std::string squeeze(std::string_view text);

// The number that the text starts with, as in "1980 MHz" or "16x".
std::optional<double> leading_number(std::string_view text);

// Whether the word is one of those in the list, which blanks separate.
bool is_one_of(std::string_view word, std::string_view list);

// Whether any of the parts, which bars separate, occurs in the text.
bool contains_any(std::string_view text, std::string_view parts);

// Only `*` is special in the pattern.
bool matches_glob(std::string_view pattern, std::string_view text);

// "; did you mean X?" where a candidate is within a slip of the fingers, else nothing.
std::string suggestion(std::string_view typed, std::span<const std::string_view> candidates);

// The whole text, blanks aside, must be one finite number.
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

// The text of a C array that may lack its terminator.
inline std::string from_c_array(std::span<const char> array) {
  const std::string_view whole(array.data(), array.size());
  return std::string(whole.substr(0, whole.find('\0')));
}

}  // namespace gpusleuth
