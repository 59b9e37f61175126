#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace gpusleuth {

// Measures how deeply JSON is nested without parsing it, so that a hostile document can be refused first. A parsed
// level takes a hundred times the memory of its one bracket.
class JsonNesting {
 public:
  static constexpr size_t kDeepest = 64;

  JsonNesting() = default;
  explicit JsonNesting(std::string_view document) { follow(document); }

  // Takes the next part of the document, such as a line. A part must not end inside a string.
  void follow(std::string_view text);

  // Whether a bracket is still open, so that the document goes on.
  [[nodiscard]] bool is_open() const { return !keys_.empty(); }
  [[nodiscard]] bool is_too_deep() const { return keys_.size() > kDeepest; }

  // The largest number of keys that any one object has.
  [[nodiscard]] size_t most_keys() const { return most_keys_; }

 private:
  std::vector<size_t> keys_;  // for each open bracket
  size_t most_keys_ = 0;
};

}  // namespace gpusleuth
