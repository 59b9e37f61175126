#include "store/recording/recording_schema.hpp"

#include <cstdint>
#include <string_view>
#include <utility>

#include "store/recording/recording.hpp"

namespace gpusleuth {
namespace {

constexpr uint32_t kApplicationId = 0x4750'534c;  // "GPSL"
constexpr uint32_t kSchemaVersion = 2;

// Of SQLite's file header.
constexpr size_t kHeaderSize = 100;
constexpr size_t kVersionOffset = 60;
constexpr size_t kApplicationIdOffset = 68;

// It also brings a file of version 1 up to date, which lacks only the episodes.
// One transaction, so that no crash leaves a file with a header but without our id. It is a deferred one, since
// auto_vacuum cannot be set once a write has begun. AUTOINCREMENT tells a reader which chunks are newer than it.
constexpr auto kSchema = R"(
PRAGMA page_size = 2048;
BEGIN;
PRAGMA auto_vacuum = FULL;
PRAGMA application_id = {};
PRAGMA user_version = {};
CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS tails (id INTEGER PRIMARY KEY, entity TEXT, first_ms INT, last_ms INT, data BLOB);
CREATE TABLE IF NOT EXISTS chunks (id INTEGER PRIMARY KEY AUTOINCREMENT, entity TEXT, first_ms INT, last_ms INT, data BLOB);
CREATE INDEX IF NOT EXISTS chunks_by_time ON chunks (first_ms, last_ms);
CREATE TABLE IF NOT EXISTS episodes (key TEXT, start_ms INT, end_ms INT, holds INT, finding TEXT, PRIMARY KEY (key, start_ms));
COMMIT;
)";

uint32_t big_endian_at(std::string_view header, size_t offset) {
  uint32_t value = 0;
  for (size_t i = offset; i < offset + 4 && i < header.size(); ++i) {
    value = (value << 8U) | static_cast<uint8_t>(header[i]);
  }
  return value;
}

Status check_header(std::string_view header) {
  if (header.empty()) {
    return {};
  }
  if (header.find_first_not_of('\0') == std::string_view::npos) {
    return fail_damaged("its header is all zeros");
  }
  if (big_endian_at(header, kApplicationIdOffset) != kApplicationId) {
    return fail("not a gpusleuth recording");
  }
  const uint32_t version = big_endian_at(header, kVersionOffset);
  if (version > kSchemaVersion) {
    return fail("a newer gpusleuth wrote it, in format {}; this one knows format {}", version, kSchemaVersion);
  }
  if (version == 0) {
    return fail_damaged("it has no format version");
  }
  return Status();
}

}  // namespace

bool starts_like_recording(std::string_view start) { return start.starts_with({"SQLite format 3\0", 16}); }

Result<Database> open_recording(const std::string& path, Duration lock_timeout) {
  auto database = Database::open(path, lock_timeout);
  if (!database) {
    return database;
  }
  const Status ready = database->start(kHeaderSize).and_then(check_header).and_then([&] {
    return database->script("PRAGMA cache_size = -128; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF");
  });
  if (ready) {
    return database;
  }
  return fail(ready.error());
}

Result<bool> has_tables(Database& database) {
  return database.number("PRAGMA user_version").map([](int64_t version) { return version != 0; });
}

Result<bool> is_of_this_version(Database& database) {
  return database.number("PRAGMA user_version").map([](int64_t version) { return version == kSchemaVersion; });
}

Status create_tables(Database& database) {
  return database.script(fmt::format(kSchema, kApplicationId, kSchemaVersion).c_str());
}

}  // namespace gpusleuth
