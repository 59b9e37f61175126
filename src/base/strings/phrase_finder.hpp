#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace gpusleuth {

// Finds any of several hundred fixed phrases in a text, at a few gigabytes a second. Any thread may search with it.
// Vectorscan does the same, but Debian's archive of it cannot go into the Flink job's shared library, adds 9 MB to the
// binary, and takes longer to compile the phrases than we take to read most logs.
class PhraseFinder {
 public:
  static constexpr size_t kShortestPhrase = 6;

  // Gets a phrase's index in the list and its offset in the text, and returns whether the search should go on.
  using Visitor = std::function<bool(size_t phrase, size_t offset)>;

  // The text of the phrases must outlive the finder. Throws std::invalid_argument if one is shorter than
  // kShortestPhrase.
  explicit PhraseFinder(std::vector<std::string_view> phrases);

  // Visits every occurrence once. Those that do not overlap come in the order of the text.
  void find_all(std::string_view text, const Visitor& visit) const;

  // Returns the offset of the first occurrence, or the text's size if there is none. Of occurrences that overlap, it
  // may return any.
  [[nodiscard]] size_t find_first(std::string_view text) const;

 private:
  // Four consecutive bytes of a phrase.
  struct Gram {
    uint32_t bytes;
    uint32_t phrase;  // its index in `phrases_`
    uint32_t offset;  // of the bytes in that phrase
  };

  [[nodiscard]] bool visit_at(std::string_view text, size_t at, const Visitor& visit) const;

  std::vector<std::string_view> phrases_;
  std::vector<Gram> grams_;      // sorted by their bytes
  std::vector<uint8_t> filter_;  // by a gram's hash: the tags of the phrases' grams that have it
};

}  // namespace gpusleuth
