#include "formats/settings/settings_text.hpp"

#include <algorithm>

#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "formats/paste/shell_lines.hpp"

namespace gpusleuth {

std::string settings_text(std::string_view bytes) {
  const std::string decoded = decode_saved_text(bytes);
  const std::vector<std::string_view> lines = split_lines(decoded);
  // A ">" counts as a quotation only if every line has it, since YAML uses that character too.
  const bool is_quoted =
      std::ranges::all_of(lines, [](std::string_view line) { return line.starts_with('>') || trim(line).empty(); });
  std::string text;
  std::string buffer;
  for (std::string_view line : lines) {
    if (is_quoted) {
      line = paste::unquoted(line);
    }
    line = paste::plain_text(line, buffer);
    if (!paste::is_fence(line)) {
      text += line;
    }
    text += '\n';
  }
  return text;
}

}  // namespace gpusleuth
