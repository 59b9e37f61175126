#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gpusleuth {

// Holds the newest bytes of a stream, in memory that is shared with processes that are forked later. There is one
// writer, and it never waits: it overwrites what a reader has not fetched in time.
//
// Copies of a ring share its memory, and each keeps its own read position, so give each reader a copy. The memory stays
// mapped until the process ends. If none could be mapped, the ring is always empty.
class OutputRing {
 public:
  static constexpr size_t kCapacity = size_t{4} << 20U;

  OutputRing();

  void append(std::string_view bytes);

  // Replaces `bytes` with what was appended since the last call. Returns whether older bytes were lost before them.
  bool fetch(std::string& bytes);

 private:
  struct Shared;

  Shared* shared_ = nullptr;
  uint64_t fetched_ = 0;
};

}  // namespace gpusleuth
