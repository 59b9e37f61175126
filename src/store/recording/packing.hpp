#pragma once

// Numbers and texts as bytes, laid out so that they compress well. Arithmetic wraps, so any 64 bits survive.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpusleuth {

struct Packer {
  std::string bytes;
  std::vector<size_t> plane_ends;  // where the statistics of the bytes change

  void number(uint64_t value);
  void text(std::string_view value);
  // Not empty.
  void sequence(std::span<const int64_t> values);
};

// After bad input it gives zeros, so one look at sound() serves many reads.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  uint64_t number(uint64_t most = UINT64_MAX);
  std::string_view text();
  std::vector<int64_t> sequence(size_t count);
  void skip_sequence(size_t count);

  [[nodiscard]] bool sound() const { return sound_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  std::string_view read_bytes(size_t size);

  std::string_view rest_;
  bool sound_ = true;
};

}  // namespace gpusleuth
