#pragma once

// Merges a value from a later input into the known one. A later value replaces the known one unless it is absent or
// empty; maps are merged key by key, and lists are appended. `later` is left in an unspecified state.

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gpusleuth {

template <class T>
void merge_later(std::optional<T>& known, std::optional<T>& later) {
  if (later) {
    known = std::move(later);
  }
}

template <class Key, class Value>
void merge_later(std::map<Key, Value>& known, std::map<Key, Value>& later) {
  later.merge(known);
  known.swap(later);
}

template <class T>
void merge_later(std::vector<T>& known, std::vector<T>& later) {
  std::ranges::move(later, std::back_inserter(known));
}

inline void merge_later(std::string& known, const std::string& later) {
  if (!later.empty()) {
    known = later;
  }
}

}  // namespace gpusleuth
