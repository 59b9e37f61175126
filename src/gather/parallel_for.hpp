#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <thread>
#include <vector>

namespace gpusleuth::gather {

// Calls `work` with each index below `count`, from up to 64 threads, and returns when all calls have returned. It is
// meant for work that waits for servers.
inline void parallel_for(size_t count, const std::function<void(size_t)>& work) {
  constexpr size_t kMostThreads = 64;
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads(std::min(count, kMostThreads));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (size_t at = next++; at < count; at = next++) {
        work(at);
      }
    });
  }
}

}  // namespace gpusleuth::gather
