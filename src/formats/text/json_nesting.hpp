#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace gpusleuth {

// Follows the brackets of JSON before it is parsed, since a parsed level costs a hundred times its one byte.
class JsonNesting {
 public:
  static constexpr size_t kDeepest = 64;

  JsonNesting() = default;
  explicit JsonNesting(std::string_view document) { follow(document); }

  // No string may go on beyond the text.
  void follow(std::string_view text);

  [[nodiscard]] bool is_open() const { return !keys_.empty(); }
  [[nodiscard]] bool is_too_deep() const { return keys_.size() > kDeepest; }

  // Of one object.
  [[nodiscard]] size_t most_keys() const { return most_keys_; }

 private:
  std::vector<size_t> keys_;  // for each open bracket
  size_t most_keys_ = 0;
};

}  // namespace gpusleuth
