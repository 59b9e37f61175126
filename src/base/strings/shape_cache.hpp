#pragma once

// A long log is made of a few kinds of line, which differ only in their numbers. The shape of a line is its text with
// every digit replaced by 0. A question that treats all digits alike has the same answer for all lines of one shape,
// and what it finds stands at the same offsets in each. So it needs to be worked out only once for each shape.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/strings/pattern.hpp"

namespace gpusleuth {

std::string shape_of(std::string_view text);

// A hash of shape_of(text). It copies nothing, and takes about 10 ns for a usual line.
uint64_t hash_shape(std::string_view text);

// The position of a part of a text, which serves for every other text of the same shape.
class TextSpan {
 public:
  TextSpan() = default;

  // `part` must be empty, or a view into `text`.
  TextSpan(std::string_view text, std::string_view part) : size_(static_cast<uint32_t>(part.size())) {
    if (!part.empty()) {
      offset_ = static_cast<uint32_t>(part.data() - text.data());
    }
  }

  [[nodiscard]] bool empty() const { return size_ == 0; }

  [[nodiscard]] std::string_view in(std::string_view text) const {
    return text.substr(std::min<size_t>(offset_, text.size()), size_);
  }

 private:
  uint32_t offset_ = 0;
  uint32_t size_ = 0;
};

// The positions of a Match's groups, which serve for every other text of the same shape.
class MatchSpans {
 public:
  MatchSpans() = default;

  // `match` must come from a search in `text`, or in a part of it.
  MatchSpans(std::string_view text, const Match& match);

  explicit operator bool() const { return found_; }

  [[nodiscard]] std::string_view group(size_t number, std::string_view text) const {
    return groups_.at(number).in(text);
  }
  [[nodiscard]] Match in(std::string_view text) const;

 private:
  bool found_ = false;
  std::array<TextSpan, Match().groups.size()> groups_;
};

// Remembers a value for each of the latest few thousand shapes. Only one thread may use it at a time.
// Shapes are told apart by a 64-bit hash alone, so two are mixed up less than once in 10^15 look-ups.
template <class Value>
class ShapeCache {
 public:
  // Returns the value for the text's shape, and calls `compute(text)` if there is none yet. The value must hold no
  // view into the text. The reference is valid until the next call on this cache.
  template <class Compute>
  Value& get(std::string_view text, const Compute& compute) {
    const uint64_t hash = hash_shape(text);
    if (const Slot& slot = find_slot(hash); slot.index != kFree) {
      return values_[slot.index];
    }
    make_room();
    values_.push_back(compute(text));
    find_slot(hash) = {hash, values_.size() - 1};
    return values_.back();
  }

  void clear() {
    values_.clear();
    slots_.assign(1, Slot());
  }

 private:
  static constexpr size_t kMostShapes = 4096;
  static constexpr size_t kFree = SIZE_MAX;

  struct Slot {
    uint64_t hash = 0;
    size_t index = kFree;  // in `values_`
  };

  // Returns the slot that has this hash, or the free one where it belongs.
  Slot& find_slot(uint64_t hash) {
    const size_t mask = slots_.size() - 1;
    size_t at = hash & mask;
    while (slots_[at].index != kFree && slots_[at].hash != hash) {
      at = (at + 1) & mask;
    }
    return slots_[at];
  }

  // Keeps three quarters of the slots free, so that most look-ups need only one.
  void make_room() {
    if (values_.size() == kMostShapes) {
      values_.clear();
      std::ranges::fill(slots_, Slot());
    } else if (4 * values_.size() >= slots_.size() - 1) {
      for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(4 * slots_.size()))) {
        if (slot.index != kFree) {
          find_slot(slot.hash) = slot;
        }
      }
    }
  }

  // A hash table whose size is a power of two. It is not a std::unordered_map, because a look-up in that took as long
  // as hashing the line.
  std::vector<Slot> slots_{Slot()};
  std::vector<Value> values_;
};

}  // namespace gpusleuth
