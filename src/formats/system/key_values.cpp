#include "formats/system/key_values.hpp"

#include "base/text.hpp"

namespace gpusleuth {

std::optional<std::string_view> find_value(std::string_view text, std::string_view key) {
  for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    const std::string_view rest = text.substr(at + key.size());
    if ((at == 0 || text[at - 1] == '\n') && !rest.empty() && contains(" \t:=", rest.substr(0, 1))) {
      return trim(cut(rest.substr(1), "\n").first);
    }
  }
  return std::nullopt;
}

std::optional<double> find_number(std::string_view text, std::string_view key) {
  std::string_view value = find_value(text, key).value_or("");
  return parse_number<double>(consume_word(value));
}

std::optional<double> find_assigned(std::string_view line, std::string_view key) {
  for (std::string_view word = consume_word(line); !word.empty(); word = consume_word(line)) {
    if (const auto [name, value] = cut(word, "="); name == key) {
      return parse_number<double>(value);
    }
  }
  return std::nullopt;
}

}  // namespace gpusleuth
