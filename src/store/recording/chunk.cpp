#include "store/recording/chunk.hpp"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <cmath>
#include <utility>

#include "store/recording/packing.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kLargestChunkPayload = size_t{8} << 20U;
constexpr int kCompressionLevel = 1;
// A block has its own Huffman table, which a shorter one does not repay.
constexpr size_t kShortestBlock = 256;

// Below this, scaling by a power of ten and back loses nothing.
constexpr double kLargestScaled = 0x1p50;
constexpr std::array kPowersOfTen{1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
constexpr uint64_t kRawDoubles = kPowersOfTen.size();  // stands where a column's decimals do
static_assert(std::ranges::all_of(kSignals, [](const SignalInfo& about) {
  return about.decimals >= 0 && std::cmp_less(about.decimals, kRawDoubles);
}));

std::optional<int64_t> scaled(double value, double scale) {
  if (std::abs(value * scale) < kLargestScaled) {
    return std::optional<int64_t>(std::llround(value * scale));
  }
  return std::nullopt;
}

void pack_entity(Packer& out, const Entity& entity) {
  out.text(name_of(entity.kind));
  for (const std::string* text : {&entity.host, &entity.name, &entity.model, &entity.workload}) {
    out.text(*text);
  }
  out.number(entity.traits.size());
  for (const auto& [key, value] : entity.traits) {
    out.text(key);
    out.text(value);
  }
}

// Null for a kind that is not known.
EntityPointer unpack_entity(Unpacker& in) {
  const auto* const kind = std::ranges::find(kEntityKindNames, in.text());
  if (kind == kEntityKindNames.end()) {
    return nullptr;
  }
  Entity entity{.kind = static_cast<EntityKind>(kind - kEntityKindNames.begin())};
  for (std::string* text : {&entity.host, &entity.name, &entity.model, &entity.workload}) {
    *text = in.text();
  }
  for (uint64_t left = in.number(); left > 0 && in.is_valid(); --left) {
    const std::string key(in.text());
    entity.traits[key] = in.text();
  }
  return std::make_shared<const Entity>(std::move(entity));
}

// Values are stored as whole multiples of the signal's last decimal. If any is too large for that, the column holds the
// bits of doubles instead.
void pack_column(Packer& out, const Chunk::Column& column) {
  const auto decimals = static_cast<size_t>(info(column.signal).decimals);
  const double scale = kPowersOfTen.at(decimals);
  const bool raw =
      std::ranges::any_of(column.values, [&](double value) { return is_known(value) && !scaled(value, scale); });
  std::vector<int64_t> present;
  std::vector<int64_t> numbers;
  for (const double value : column.values) {
    present.push_back(static_cast<int64_t>(is_known(value)));
    const auto whole = scaled(value, scale);
    if (whole && raw) {
      numbers.push_back(std::bit_cast<int64_t>(static_cast<double>(*whole) / scale));
    } else if (whole) {
      numbers.push_back(*whole);
    } else if (is_known(value)) {
      numbers.push_back(std::bit_cast<int64_t>(value));
    }
  }
  out.text(info(column.signal).name);
  out.number(raw ? kRawDoubles : decimals);
  out.sequence(present);
  out.sequence(numbers);
}

std::vector<double> unpack_values(Unpacker& in, size_t count) {
  const uint64_t decimals = in.number(kRawDoubles);
  const std::vector<int64_t> present = in.sequence(count);
  const std::vector<int64_t> numbers = in.sequence(count - static_cast<size_t>(std::ranges::count(present, 0)));
  std::vector<double> values(count, kUnknown);
  for (size_t i = 0, next = 0; i < count; ++i) {
    if (present[i] != 0) {
      const int64_t number = numbers[next++];
      if (decimals == kRawDoubles) {
        values[i] = std::bit_cast<double>(number);
      } else {
        values[i] = static_cast<double>(number) / kPowersOfTen[decimals];
      }
    }
  }
  return values;
}

void skip_values(Unpacker& in, size_t count) {
  in.number(kRawDoubles);
  in.skip_sequence(count - static_cast<size_t>(std::ranges::count(in.sequence(count), 0)));
}

Result<Chunk> unpack_chunk(std::string_view payload, bool (*wanted)(Signal)) {
  Unpacker in(payload);
  Chunk chunk{.entity = unpack_entity(in)};
  chunk.times = in.sequence(in.number(Chunk::kMostPoints));
  std::bitset<kSignals.size()> seen;
  while (in.is_valid() && !in.at_end()) {
    const std::optional<Signal> signal = find_signal(in.text());
    if (signal && !seen[static_cast<size_t>(*signal)] && (wanted == nullptr || wanted(*signal))) {
      seen.set(static_cast<size_t>(*signal));
      chunk.columns.push_back({*signal, unpack_values(in, chunk.times.size())});
    } else {
      skip_values(in, chunk.times.size());
    }
  }
  if (!in.is_valid() || !chunk.entity || chunk.times.empty() || !std::ranges::is_sorted(chunk.times)) {
    return fail("a chunk is malformed");
  }
  return chunk;
}

}  // namespace

std::optional<int64_t> to_milliseconds(double seconds) { return scaled(seconds, 1000); }

Values as_stored(Values values) {
  for (const SignalInfo& about : kSignals) {
    const double scale = kPowersOfTen.at(static_cast<size_t>(about.decimals));
    if (const auto whole = scaled(values[about.signal], scale)) {
      values[about.signal] = static_cast<double>(*whole) / scale;
    }
  }
  return values;
}

bool Chunk::can_add(const Entity& whose, int64_t time) const {
  return !times.empty() && times.size() < kMostPoints && time >= times.back() &&
         (&whose == entity.get() || whose == *entity);
}

void Chunk::add(int64_t time, const Values& values) {
  std::bitset<kSignals.size()> added;
  for (Column& column : columns) {
    column.values.push_back(values[column.signal]);
    added.set(static_cast<size_t>(column.signal));
  }
  for (const SignalInfo& about : kSignals) {
    if (values.has(about.signal) && !added[static_cast<size_t>(about.signal)]) {
      columns.push_back({about.signal, std::vector(times.size(), kUnknown)});
      columns.back().values.push_back(values[about.signal]);
    }
  }
  times.push_back(time);
}

Values Chunk::values_at(size_t index) const {
  Values values;
  for (const Column& column : columns) {
    values[column.signal] = column.values[index];
  }
  return values;
}

void ChunkCodec::Free::operator()(ZSTD_CCtx* context) const { ZSTD_freeCCtx(context); }

Result<std::string> ChunkCodec::encode(const Chunk& chunk) {
  Packer payload;
  pack_entity(payload, *chunk.entity);
  payload.number(chunk.times.size());
  payload.sequence(chunk.times);
  for (const Chunk::Column& column : chunk.columns) {
    pack_column(payload, column);
  }
  const size_t size = payload.bytes.size();
  if (size > kLargestChunkPayload) {
    return fail("the description of a {} is too long to keep", name_of(chunk.entity->kind));
  }
  if (!compressor_) {
    compressor_.reset(ZSTD_createCCtx());
  }
  ZSTD_CCtx* const zstd = compressor_.get();
  if (zstd == nullptr) {
    return fail("out of memory");
  }
  ZSTD_CCtx_reset(zstd, ZSTD_reset_session_only);
  ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, kCompressionLevel);
  ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
  ZSTD_CCtx_setPledgedSrcSize(zstd, size);

  // Each plane of bytes has statistics of its own, so each gets a block of its own, with its own Huffman table.
  constexpr size_t kBlockHeader = 3;
  std::string bytes(ZSTD_compressBound(size) + (kBlockHeader * payload.plane_ends.size()), '\0');
  ZSTD_outBuffer out{bytes.data(), bytes.size(), 0};
  ZSTD_inBuffer in{payload.bytes.data(), 0, 0};
  payload.plane_ends.push_back(size);
  for (const size_t end : payload.plane_ends) {
    if (end < size && end - in.pos < kShortestBlock) {
      continue;
    }
    in.size = end;
    const ZSTD_EndDirective directive = end == size ? ZSTD_e_end : ZSTD_e_flush;
    const size_t left = ZSTD_compressStream2(zstd, &out, &in, directive);
    if (ZSTD_isError(left) != 0) {
      return fail("cannot compress: {}", ZSTD_getErrorName(left));
    }
    if (left != 0) {
      return fail("cannot compress: no room");
    }
    if (end == size) {
      break;
    }
  }
  bytes.resize(out.pos);
  return bytes;
}

Result<Chunk> ChunkCodec::decode(std::string_view bytes, bool (*wanted)(Signal)) {
  // zstd's two values for "unknown" and "error" are above the limit too.
  const auto size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  if (size > kLargestChunkPayload) {
    return fail("a chunk has a bad header");
  }
  // A context takes about 100 KiB, so the readers of a thousand recordings share one.
  static thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> decompressor(ZSTD_createDCtx(),
                                                                                            ZSTD_freeDCtx);
  if (!decompressor) {
    return fail("out of memory");
  }
  std::string payload(size, '\0');
  const size_t got = ZSTD_decompressDCtx(decompressor.get(), payload.data(), size, bytes.data(), bytes.size());
  if (ZSTD_isError(got) != 0) {
    return fail("a chunk does not decompress: {}", ZSTD_getErrorName(got));
  }
  return unpack_chunk(payload, wanted);
}

}  // namespace gpusleuth
