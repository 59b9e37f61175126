#pragma once

#include <string>
#include <string_view>

namespace gpusleuth {

// A settings file without what an editor, a terminal or a page of Markdown added to it. Each line keeps its number, and
// ends in a line feed.
std::string settings_text(std::string_view bytes);

}  // namespace gpusleuth
