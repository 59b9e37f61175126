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

namespace gpusleuth {

// Converts a time for storing. Absent for NaN, and for a time that is thousands of years away.
std::optional<int64_t> to_milliseconds(double seconds);

// The values as a chunk gives them back, each rounded to its signal's decimals.
Values as_stored(Values values);

// The points of one entity, by column.
struct Chunk {
  static constexpr size_t kMostPoints = 4096;

  struct Column {
    Signal signal;
    std::vector<double> values;  // one for each time, kUnknown where there was none
  };

  EntityPointer entity;
  std::vector<int64_t> times;  // Unix milliseconds, never falling
  std::vector<Column> columns;

  // Whether a point of this entity and time may be added. It is false for an empty chunk, which has no entity yet.
  [[nodiscard]] bool can_add(const Entity& whose, int64_t time) const;
  void add(int64_t time, const Values& values);
  [[nodiscard]] Values values_at(size_t index) const;
};

// Converts between a Chunk and its stored bytes. It is not thread-safe.
class ChunkCodec {
 public:
  // The chunk must have at least one point. It fails if the entity's description is too long to store.
  Result<std::string> encode(const Chunk& chunk);
  // It fails for damaged bytes. If `wanted` is given, the columns of other signals are skipped.
  static Result<Chunk> decode(std::string_view bytes, bool (*wanted)(Signal) = nullptr);

 private:
  struct Free {
    void operator()(ZSTD_CCtx_s* context) const;
  };

  std::unique_ptr<ZSTD_CCtx_s, Free> compressor_;
};

}  // namespace gpusleuth
