#include "formats/text/json_nesting.hpp"

#include <algorithm>

namespace gpusleuth {

void JsonNesting::follow(std::string_view text) {
  bool in_string = false;
  for (size_t at = 0; at < text.size() && !is_too_deep(); ++at) {
    const char c = text[at];
    if (in_string || c == '"') {
      if (c == '\\') {
        ++at;
      }
      in_string = in_string != (c == '"');
    } else if (c == '{' || c == '[') {
      keys_.push_back(0);
    } else if (is_open() && (c == '}' || c == ']')) {
      keys_.pop_back();
    } else if (is_open() && c == ':') {
      most_keys_ = std::max(most_keys_, ++keys_.back());
    }
  }
}

}  // namespace gpusleuth
