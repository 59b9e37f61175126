#pragma once

#include <string>
#include <string_view>

namespace gpusleuth {

// Returns a settings file as plain UTF-8, without what an editor, a terminal or Markdown has added: byte order marks,
// colours, code fences and quotation marks (">"). Each line keeps its number, and ends in a line feed.
std::string settings_text(std::string_view bytes);

}  // namespace gpusleuth
