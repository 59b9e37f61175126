#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <thread>
#include <vector>

namespace gpusleuth::gather {

// Calls `ask` with each number below `count`, from many threads, and returns when all calls have. For work that waits
// for servers.
inline void for_each_at_once(size_t count, const std::function<void(size_t)>& ask) {
  constexpr size_t kMostAtOnce = 64;
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads(std::min(count, kMostAtOnce));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (size_t at = next++; at < count; at = next++) {
        ask(at);
      }
    });
  }
}

}  // namespace gpusleuth::gather
