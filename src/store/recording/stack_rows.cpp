#include "store/recording/stack_rows.hpp"

#include <algorithm>
#include <bitset>

#include <zstd.h>

#include "store/recording/packing.hpp"

namespace gpusleuth {
namespace {

constexpr int64_t kWindow = 0;
constexpr int64_t kTimeline = 1;
constexpr size_t kLargestStackPayload = kLargestStoredTrace + (size_t{16} << 20U);
constexpr uint64_t kLatestTime = uint64_t{1} << 62U;  // in nanoseconds

void pack_optional(Packer& out, std::optional<uint32_t> value) {
  if (value) {
    out.number(uint64_t{*value} + 1);
  } else {
    out.number(0);
  }
}

uint32_t unpack_small(Unpacker& in, uint32_t most = UINT32_MAX) { return static_cast<uint32_t>(in.number(most)); }

std::optional<uint32_t> unpack_optional(Unpacker& in) {
  const uint32_t value = unpack_small(in);
  if (value == 0) {
    return std::nullopt;
  }
  return value - 1;
}

// Calls `unpack_entry` for each entry of a list that begins with its length.
void unpack_list(Unpacker& in, const auto& unpack_entry) {
  for (uint64_t left = in.number(StackTable::kMostStacks); left > 0 && in.is_valid(); --left) {
    unpack_entry();
  }
}

void pack_counts(Packer& out, const SampleCounts& counts) {
  out.number(counts.size());
  StackId previous = 0;
  for (const auto& [key, count] : counts) {
    out.number(key.stack - std::exchange(previous, key.stack));
    out.number((uint64_t{count} * 2) + static_cast<uint64_t>(key.holds_gil));
  }
}

SampleCounts unpack_counts(Unpacker& in) {
  SampleCounts counts;
  StackId stack = 0;
  unpack_list(in, [&] {
    stack += unpack_small(in);
    const uint32_t both = unpack_small(in);
    counts[{stack, both % 2 == 1}] = both / 2;
  });
  return counts;
}

// The bit of a flag is its place here.
constexpr std::array kRankFlags{&RankSamples::has_gpu, &RankSamples::has_exact_counter,
                                &RankSamples::has_blocking_launches};

void pack_rank(Packer& out, const RankSamples& rank) {
  out.number(rank.id.pid);
  pack_optional(out, rank.id.number);
  std::bitset<kRankFlags.size()> flags;
  for (size_t bit = 0; bit < flags.size(); ++bit) {
    flags[bit] = rank.*kRankFlags.at(bit);
  }
  out.number(flags.to_ulong());
  pack_optional(out, rank.busy_per_mille);
  pack_optional(out, rank.pcie_megabytes);
  out.number(rank.cpus);
  out.number(rank.workers);
  out.number(rank.worker_cpu_percent);
  pack_counts(out, rank.samples);
  pack_counts(out, rank.worker_samples);
}

RankSamples unpack_rank(Unpacker& in) {
  RankSamples rank;
  rank.id.pid = unpack_small(in);
  rank.id.number = unpack_optional(in);
  const std::bitset<kRankFlags.size()> flags(in.number());
  for (size_t bit = 0; bit < flags.size(); ++bit) {
    rank.*kRankFlags.at(bit) = flags[bit];
  }
  rank.busy_per_mille = unpack_optional(in);
  rank.pcie_megabytes = unpack_optional(in);
  rank.cpus = unpack_small(in);
  rank.workers = unpack_small(in);
  rank.worker_cpu_percent = unpack_small(in);
  rank.samples = unpack_counts(in);
  rank.worker_samples = unpack_counts(in);
  return rank;
}

// The number of a kind of name is its place here.
constexpr std::array kNameKinds{ProfileName::Kind::python, ProfileName::Kind::statement, ProfileName::Kind::annotation};

StackRow pack_stack_row(const StackWindow& window) {
  Packer out;
  out.number(window.steps);
  out.number(static_cast<uint64_t>(window.is_disturbed));
  out.number(window.added.names.size());
  for (const ProfileName& name : window.added.names) {
    out.number(static_cast<uint64_t>(std::ranges::find(kNameKinds, name.kind) - kNameKinds.begin()));
    out.text(name.text);
  }
  out.number(window.added.stacks.size());
  for (const StackTable::Stack& stack : window.added.stacks) {
    out.number(StackId{stack.caller + 1});
    out.number(stack.name);
  }
  out.number(window.ranks.size());
  for (const RankSamples& rank : window.ranks) {
    pack_rank(out, rank);
  }
  return {kWindow, window.start_ms, window.end_ms, std::move(out.bytes)};
}

StackWindow unpack_window(const StackRow& row, Unpacker& in) {
  StackWindow window{row.first_ms, row.last_ms, in.number(), in.number(1) == 1};
  unpack_list(in, [&] {
    window.added.names.push_back({kNameKinds.at(in.number(kNameKinds.size() - 1)), std::string(in.text())});
  });
  unpack_list(in, [&] { window.added.stacks.push_back({unpack_small(in) - 1, unpack_small(in)}); });
  unpack_list(in, [&] { window.ranks.push_back(unpack_rank(in)); });
  return window;
}

StackRow pack_stack_row(const CapturedTimeline& timeline) {
  Packer out;
  out.number(timeline.id.pid);
  pack_optional(out, timeline.id.number);
  out.number(timeline.samples.size());
  Nanoseconds previous = 0;
  for (const CapturedTimeline::Sample& sample : timeline.samples) {
    out.number(static_cast<uint64_t>(sample.time - std::exchange(previous, sample.time)));
    out.number(sample.stack);
  }
  out.text(timeline.trace);
  return {kTimeline, timeline.start_ms, timeline.end_ms, std::move(out.bytes)};
}

CapturedTimeline unpack_timeline(const StackRow& row, Unpacker& in) {
  CapturedTimeline timeline{{unpack_small(in), unpack_optional(in)}, row.first_ms, row.last_ms};
  uint64_t time = 0;
  unpack_list(in, [&] {
    time += in.number(kLatestTime - time);
    timeline.samples.push_back({static_cast<Nanoseconds>(time), unpack_small(in)});
  });
  timeline.trace = in.text();
  return timeline;
}

Result<std::string> compress(std::string_view payload) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!zstd) {
    return fail("out of memory");
  }
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
  std::string bytes(ZSTD_compressBound(payload.size()), '\0');
  const size_t size = ZSTD_compress2(zstd.get(), bytes.data(), bytes.size(), payload.data(), payload.size());
  if (ZSTD_isError(size) != 0) {
    return fail("cannot compress: {}", ZSTD_getErrorName(size));
  }
  return bytes.substr(0, size);
}

Result<std::string> decompress(std::string_view bytes) {
  // zstd's two values for "unknown" and "error" are above the limit too.
  const auto size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  if (size > kLargestStackPayload) {
    return fail_damaged("a row of stacks has a bad header");
  }
  std::string payload(size, '\0');
  if (ZSTD_isError(ZSTD_decompress(payload.data(), size, bytes.data(), bytes.size())) != 0) {
    return fail_damaged("a row of stacks does not decompress");
  }
  return payload;
}

}  // namespace

Result<StackRow> encode_stack_row(const StackRecord& record) {
  StackRow row = std::visit([](const auto& one) { return pack_stack_row(one); }, record);
  return compress(row.data).map(
      [&](std::string data) { return StackRow{row.kind, row.first_ms, row.last_ms, std::move(data)}; });
}

Result<StackRecord> decode_stack_row(const StackRow& row) {
  constexpr auto kLatestMs = static_cast<int64_t>(kLatestTime / 1'000'000);
  if (row.first_ms < 0 || row.last_ms < row.first_ms || row.last_ms > kLatestMs) {
    return fail_damaged("a row of stacks has impossible times");
  }
  return decompress(row.data).and_then([&](const std::string& payload) -> Result<StackRecord> {
    Unpacker in(payload);
    StackRecord record;
    if (row.kind == kWindow) {
      record = unpack_window(row, in);
    } else {
      record = unpack_timeline(row, in);
    }
    if (!in.is_valid()) {
      return fail_damaged("a row of stacks is cut short");
    }
    return record;
  });
}

Status write_stack_rows(Database& database, std::span<const StackRow> rows) {
  Status status;
  if (!rows.empty()) {
    status = database.script(
        "CREATE TABLE IF NOT EXISTS stacks (id INTEGER PRIMARY KEY, kind INT, first_ms INT, last_ms INT, data BLOB)");
  }
  for (const StackRow& row : rows) {
    status = status.and_then([&] {
      return database.run("INSERT INTO stacks (kind, first_ms, last_ms, data) VALUES (?, ?, ?, ?)",
                          {row.kind, row.first_ms, row.last_ms, Database::Blob{row.data}});
    });
  }
  return status;
}

// A few rows are read at a time, so that a writer is never locked out for long.
Status read_stack_rows(Database& database, const StackSink& sink) {
  const auto tables = database.number("SELECT count(*) FROM sqlite_master WHERE name = 'stacks'");
  if (!tables || *tables == 0) {
    return tables.map([](int64_t /*none*/) {});
  }
  for (int64_t last_id = 0;;) {
    std::vector<StackRow> rows;
    const int64_t after = last_id;
    Status status = database.run(
        "SELECT id, kind, first_ms, last_ms, data FROM stacks WHERE id > ? AND kind IN (?, ?) ORDER BY id LIMIT 64",
        {after, kWindow, kTimeline}, [&](Database::Row row) {
          last_id = row.number(0);
          rows.push_back({row.number(1), row.number(2), row.number(3), std::string(row.bytes(4))});
        });
    for (const StackRow& row : rows) {
      if (Status given = decode_stack_row(row).map(sink); !given) {
        return given;
      }
    }
    if (!status || last_id <= after) {
      return status;
    }
  }
}

}  // namespace gpusleuth
