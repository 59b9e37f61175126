#pragma once

#include <cstddef>

namespace gpusleuth {

// Asks the CPU to load `size` bytes into its cache, and returns at once. A fleet's state is far larger than the cache,
// and without this the code that reads it would wait for one cache line after another.
inline void prefetch(const void* start, size_t size) {
  constexpr size_t kCacheLine = 64;
  for (size_t at = 0; at < size; at += kCacheLine) {
    __builtin_prefetch(static_cast<const char*>(start) + at);
  }
}

}  // namespace gpusleuth
