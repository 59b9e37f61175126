#pragma once

// Numbers and texts as bytes, laid out so that they compress well. Arithmetic wraps, so any 64 bits survive.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpusleuth {

// Appends values to `bytes`. An Unpacker must read them back in the same order.
struct Packer {
  std::string bytes;
  std::vector<size_t> plane_ends;  // the offsets at which a compressor should start a new block

  // Writes a varint.
  void number(uint64_t value);

  // Writes the length and the bytes.
  void text(std::string_view value);
  // Writes at least one value, but not their count. The values become small multiples of a common step, and are stored
  // in "planes": the lowest byte of each, then the next byte of each, and so on.
  void sequence(std::span<const int64_t> values);
};

// Reads what a Packer wrote, from bytes that must outlive it. After bad input every read gives zeros or "", so it is
// enough to check is_valid() once at the end.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  // A number above `most` counts as bad input.
  uint64_t number(uint64_t most = UINT64_MAX);
  std::string_view text();
  std::vector<int64_t> sequence(size_t count);
  void skip_sequence(size_t count);

  [[nodiscard]] bool is_valid() const { return is_valid_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  std::string_view read_bytes(size_t size);

  std::string_view rest_;
  bool is_valid_ = true;
};

}  // namespace gpusleuth
