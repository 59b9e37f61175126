#include "formats/settings/settings_text.hpp"

#include <algorithm>

#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "formats/paste/shell_lines.hpp"

namespace gpusleuth {

std::string settings_text(std::string_view bytes) {
  const std::string decoded = decode_saved_text(bytes);
  const std::vector<std::string_view> lines = split_lines(decoded);
  // On one line alone, the mark may be YAML's own.
  const bool is_quoted =
      std::ranges::all_of(lines, [](std::string_view line) { return line.starts_with('>') || trim(line).empty(); });
  std::string text;
  std::string buffer;
  for (std::string_view line : lines) {
    line = paste::plain_text(is_quoted ? paste::unquoted(line) : line, buffer);
    text.append(paste::is_fence(line) ? "" : line).append("\n");
  }
  return text;
}

}  // namespace gpusleuth
