#pragma once

// One entity's points over a span of time, by column, and their compressed form. docs/recordings.md has the layout.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/readings/series.hpp"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace gpusleuth {

// Nothing for a time that is not a number, or thousands of years away.
std::optional<int64_t> to_milliseconds(double seconds);

// The values as a chunk gives them back, each rounded to its signal's decimals.
Values as_stored(Values values);

struct Chunk {
  static constexpr size_t kMostPoints = 4096;

  struct Column {
    Signal signal;
    std::vector<double> values;  // one for each time, kUnknown where there was none
  };

  EntityPointer entity;
  std::vector<int64_t> times;  // Unix milliseconds, never falling
  std::vector<Column> columns;

  [[nodiscard]] bool can_take(const Entity& whose, int64_t time) const;
  void add(int64_t time, const Values& values);
  [[nodiscard]] Values values_at(size_t index) const;
};

class ChunkCodec {
 public:
  // The chunk has at least one point.
  Result<std::string> encode(const Chunk& chunk);
  // With `wanted`, the other signals' columns are passed over.
  Result<Chunk> decode(std::string_view bytes, bool (*wanted)(Signal) = nullptr);

 private:
  struct Free {
    void operator()(ZSTD_CCtx_s* context) const;
    void operator()(ZSTD_DCtx_s* context) const;
  };

  std::unique_ptr<ZSTD_CCtx_s, Free> compressor_;
  std::unique_ptr<ZSTD_DCtx_s, Free> decompressor_;
};

}  // namespace gpusleuth
