#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace gpusleuth {
namespace {

// Not a function, which the algorithms would call through a pointer.
constexpr auto is_blank = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };

// The Levenshtein distance, computed one row at a time.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char from : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      size_t replaced = diagonal;
      if (from != b[j - 1]) {
        ++replaced;
      }
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) {
    text.remove_prefix(1);
  }
  while (!text.empty() && is_blank(text.back())) {
    text.remove_suffix(1);
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return result;
}

std::string upper_case(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(text);
  return pieces;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines = split(text, contains(text, "\n") ? '\n' : '\r');
  if (lines.back().empty()) {
    lines.pop_back();
  }
  for (std::string_view& line : lines) {
    while (line.ends_with('\r')) {
      line.remove_suffix(1);
    }
  }
  return lines;
}

std::string_view consume_word(std::string_view& text) {
  const auto* const begin = std::ranges::find_if_not(text, is_blank);
  const auto* const end = std::find_if(begin, text.end(), is_blank);
  text = std::string_view(end, text.end());
  return {begin, end};
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  for (std::string_view word = consume_word(text); !word.empty(); word = consume_word(text)) {
    words.push_back(word);
  }
  return words;
}

std::pair<std::string_view, std::string_view> cut(std::string_view text, std::string_view separator) {
  const size_t at = text.find(separator);
  if (at == std::string_view::npos) {
    return {text, {}};
  }
  return {text.substr(0, at), text.substr(at + separator.size())};
}

std::string counted(double count, std::string_view noun) {
  if (count == 1) {
    return fmt::format("1 {}", noun);
  }
  return fmt::format("{:.0f} {}s", count, noun);
}

std::string squeeze(std::string_view text) { return join(split_words(text), " "); }

std::optional<double> leading_number(std::string_view text) {
  text = trim(text);
  double value = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  if (result.ec == std::errc() && std::isfinite(value)) {
    return value;
  }
  return std::nullopt;
}

bool is_one_of(std::string_view word, std::string_view list) {
  // Most words are not in the list, and a plain search shows that sooner than splitting it.
  if (!contains(list, word)) {
    return false;
  }
  for (std::string_view next = consume_word(list); !next.empty(); next = consume_word(list)) {
    if (next == word) {
      return true;
    }
  }
  return false;
}

bool contains_any(std::string_view text, std::string_view parts) {
  while (!parts.empty()) {
    const auto [part, rest] = cut(parts, "|");
    if (contains(text, part)) {
      return true;
    }
    parts = rest;
  }
  return false;
}

bool matches_glob(std::string_view pattern, std::string_view text) {
  const std::vector<std::string_view> pieces = split(pattern, '*');
  if (pieces.size() == 1 || !text.starts_with(pieces.front())) {
    return pattern == text;
  }
  text.remove_prefix(pieces.front().size());
  for (size_t i = 1; i + 1 < pieces.size(); ++i) {
    const size_t at = text.find(pieces[i]);
    if (at == std::string_view::npos) {
      return false;
    }
    text.remove_prefix(at + pieces[i].size());
  }
  return text.ends_with(pieces.back());
}

std::string suggestion(std::string_view typed, std::span<const std::string_view> candidates) {
  constexpr size_t kLongestName = 100;
  if (typed.size() > kLongestName) {
    return {};
  }
  size_t best_distance = std::min<size_t>(3, typed.size() / 3) + 1;
  std::string_view best;
  for (const std::string_view candidate : candidates) {
    if (std::max(typed.size(), candidate.size()) - std::min(typed.size(), candidate.size()) >= best_distance) {
      continue;
    }
    const size_t distance = edit_distance(lower_case(typed), lower_case(candidate));
    if (distance < best_distance) {
      best_distance = distance;
      best = candidate;
    }
  }
  if (best.empty()) {
    return std::string();
  }
  return fmt::format("; did you mean {}?", best);
}

}  // namespace gpusleuth
