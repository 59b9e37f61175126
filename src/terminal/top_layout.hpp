#pragma once

#include "base/error.hpp"
#include "terminal/screen.hpp"

namespace gpusleuth {

struct TopLayout {
  std::vector<Line> head;  // stays while the body scrolls
  std::vector<Line> body;
};

// Lays out the screen of `top` for a terminal that is `width` cells wide. `now` is the JSON of /api/v1/now, and it
// fails for any other text. `has_unicode` says that the terminal can show Unicode.
Result<TopLayout> lay_out_top(std::string_view now, size_t width, bool has_unicode);

}  // namespace gpusleuth
