#pragma once

// Joins what was learnt later into what is known. Where both know a thing, the later is believed.

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gpusleuth {

template <class T>
void renew(std::optional<T>& known, std::optional<T>& later) {
  if (later) {
    known = std::move(later);
  }
}

template <class Key, class Value>
void renew(std::map<Key, Value>& known, std::map<Key, Value>& later) {
  later.merge(known);
  known.swap(later);
}

template <class T>
void renew(std::vector<T>& known, std::vector<T>& later) {
  std::ranges::move(later, std::back_inserter(known));
}

inline void renew(std::string& known, const std::string& later) { known = later.empty() ? known : later; }

}  // namespace gpusleuth
