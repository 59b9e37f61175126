#include "store/recording/recording_writer.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <system_error>
#include <vector>

#include "base/clock.hpp"
#include "base/log.hpp"
#include "base/system/fd.hpp"
#include "store/recording/episode_table.hpp"
#include "store/recording/recording_schema.hpp"

namespace gpusleuth {
namespace {

namespace fs = std::filesystem;

// Someone who holds the file in an SQL shell delays the recording, and does not end it.
constexpr Duration kWriteLockTimeout = 7 * 24h;

constexpr size_t kPointsWorthMerging = 1000;
constexpr double kMostTailBytes = 2 << 20;  // a reader holds them all
// Only chunks are pruned, so tails may take no more than this share of a limit.
constexpr double kTailShare = 0.125;

constexpr auto kInsertTail = "INSERT INTO tails (entity, first_ms, last_ms, data) VALUES (?, ?, ?, ?)";
constexpr auto kInsertChunk = "INSERT INTO chunks (entity, first_ms, last_ms, data) VALUES (?, ?, ?, ?)";

std::string label_of(const Entity& entity) {
  return fmt::format("{}/{}/{}", name_of(entity.kind), entity.host, entity.name);
}

Status create_file(const std::string& path, bool may_exist) {
  std::error_code error;
  if (const fs::path folder = fs::path(path).parent_path(); !folder.empty()) {
    fs::create_directories(folder, error);
  }
  if (error) {
    return fail_system("cannot create its folder", error.value());
  }
  // An empty file is a name that the caller has reserved.
  may_exist = may_exist || fs::file_size(path, error) == 0;
  const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (file || (may_exist && errno == EEXIST)) {
    return Status();
  }
  return fail_system("cannot create it", errno);
}

Status check_pages(Database& database) {
  bool whole = false;
  Status checked = database.run("PRAGMA quick_check(1)", {}, [&](auto row) { whole = row.bytes(0) == "ok"; });
  if (!checked || whole) {
    return checked;
  }
  return fail_damaged("SQLite's check of its pages fails");
}

}  // namespace

Status RecordingWriter::open() {
  Status connected = connect();
  if (connected) {
    return connected;
  }
  return replace_if_damaged(connected.error());
}

Status RecordingWriter::write(const Batch& batch) {
  Status written;
  if (!is_connected_) {
    written = connect();
  }
  if (written) {
    written = commit(batch);
  }
  if (written) {
    return written;
  }
  return replace_if_damaged(written.error()).and_then([&] { return commit(batch); });
}

// Opens the file, checks it, and gives it the tables of this version.
Status RecordingWriter::prepare_file() {
  if (Status created = create_file(settings_.path, settings_.appends); !created) {
    return created;
  }
  auto opened = open_recording(settings_.path, kWriteLockTimeout);
  if (!opened) {
    return fail(opened.error());
  }
  database_ = std::move(*opened);
  const Result<bool> is_used = has_tables(database_);
  if (!is_used) {
    return fail(is_used.error());
  }
  if (*is_used) {
    if (Status checked = check_pages(database_); !checked) {
      return checked;
    }
  }
  const Result<bool> is_current = is_of_this_version(database_);
  if (!is_current) {
    return fail(is_current.error());
  }
  if (*is_current) {
    return {};
  }
  return create_tables(database_);
}

Status RecordingWriter::connect() {
  is_connected_ = false;
  if (Status prepared = prepare_file(); !prepared) {
    return prepared;
  }
  if (settings_.on_episodes) {
    if (Status resumed = resume_episodes(); !resumed) {
      return resumed;
    }
  }
  is_connected_ = true;
  // Merge the tails that a killed writer may have left.
  if (Status merged = commit({.merges = true}); !merged) {
    return merged;
  }
  return database_.run("SELECT last_ms FROM chunks ORDER BY id DESC LIMIT 1", {},
                       [&](auto row) { latest_time_ = static_cast<double>(row.number(0)) / 1000; });
}

// Hands the stored episodes to the agent. Those that still held when the last agent stopped are marked as ended, until
// this agent finds them again.
Status RecordingWriter::resume_episodes() {
  constexpr size_t kMostRestored = 200;
  auto marks = read_episodes(database_, INT64_MIN, INT64_MAX, kMostRestored);
  if (!marks) {
    return fail(marks.error());
  }
  if (!std::exchange(has_restored_episodes_, true)) {
    settings_.on_episodes(std::move(*marks));
    if (Status ended = database_.script("UPDATE episodes SET holds = 0 WHERE holds"); !ended) {
      return ended;
    }
  }
  return database_.run("INSERT OR IGNORE INTO notes VALUES (?, ?)",
                       {kEpisodesSinceNote, fmt::format("{:.0f}", std::floor(unix_seconds()))});
}

// After the time has jumped, nothing is pruned by age for a while. Otherwise a clock that is briefly wrong would make
// the whole history seem old.
void RecordingWriter::follow_clock(double time) {
  const double longest_step = settings_.most_seconds.value_or(kUnknown) * kTailShare;
  if (std::abs(time - latest_time_) > longest_step) {
    ages_count_from_ = time + longest_step;
  }
  latest_time_ = time;
}

Status RecordingWriter::replace_if_damaged(const Error& damage) {
  if (!settings_.appends || !is_damage(damage)) {
    return fail(damage);
  }
  database_ = {};
  tails_ = {};
  std::error_code error;
  std::string aside;
  for (int number = 1; aside.empty() || fs::exists(aside, error); ++number) {
    aside = fmt::format("{}.damaged-{}", settings_.path, number);
  }
  // There seldom is a journal. It is moved first: if we were killed in between, SQLite would delete it on finding it
  // beside a new file.
  fs::rename(settings_.path + "-journal", aside + "-journal", error);
  fs::rename(settings_.path, aside, error);
  if (error) {
    return fail_system(damage.message + "; cannot move it aside", error.value());
  }
  log::warning("{}: {}; it is kept as {}, and a new history begins", settings_.path, damage.message, aside);
  return connect();
}

Status RecordingWriter::write_in_transaction(const Batch& batch) {
  for (const auto& [key, value] : batch.notes) {
    if (Status status = database_.run("REPLACE INTO notes VALUES (?, ?)", {key, value}); !status) {
      return status;
    }
  }
  if (Status status = add_tails(batch.points); !status) {
    return status;
  }
  const bool merges = batch.merges || tails_are_due();
  if (merges) {
    if (Status status = merge_tails(); !status) {
      return status;
    }
  }
  if (Status status = write_stack_rows(database_, batch.stacks); !status) {
    return status;
  }
  if (Status status = write_episodes(database_, batch.episodes); !status) {
    return status;
  }
  if (merges || !batch.episodes.empty()) {
    if (Status status = prune_old_episodes(); !status) {
      return status;
    }
  }
  return prune();
}

Status RecordingWriter::commit(const Batch& batch) {
  Status status = database_.script("BEGIN IMMEDIATE");
  if (status) {
    status = write_in_transaction(batch);
  }
  if (status) {
    status = database_.script("COMMIT");
  }
  if (!status) {
    (void)database_.script("ROLLBACK");  // it fails where SQLite has already done so
  }
  return status;
}

Status RecordingWriter::add_tails(const std::deque<Point>& points) {
  std::vector<Chunk> chunks;
  std::map<std::string, size_t> newest;  // in `chunks`, by entity
  for (const Point& point : points) {
    const auto time = to_milliseconds(point.time);
    if (!time || !point.entity) {
      continue;
    }
    const auto [entry, is_new] = newest.try_emplace(label_of(*point.entity));
    if (is_new || !chunks[entry->second].can_add(*point.entity, *time)) {
      entry->second = chunks.size();
      chunks.push_back({.entity = point.entity});
    }
    chunks[entry->second].add(*time, point.values);
    ++tails_.points[entry->first];
    tails_.first_time = std::min(tails_.first_time, *time);
    tails_.last_time = std::max(tails_.last_time, *time);
    follow_clock(point.time);
  }
  for (const Chunk& chunk : chunks) {
    const auto size = insert(kInsertTail, chunk);
    if (!size) {
      return fail(size.error());
    }
    tails_.bytes += *size;
  }
  return {};
}

Result<size_t> RecordingWriter::insert(const char* statement, const Chunk& chunk) {
  return codec_.encode(chunk).and_then([&](const std::string& data) {
    return database_
        .run(statement, {label_of(*chunk.entity), chunk.times.front(), chunk.times.back(), Database::Blob{data}})
        .map([&] { return data.size(); });
  });
}

bool RecordingWriter::tails_are_due() const {
  if (tails_.points.empty()) {
    return false;
  }
  const auto bytes = static_cast<double>(tails_.bytes);
  const double seconds = static_cast<double>(tails_.last_time - tails_.first_time) / 1000;
  return bytes > kMostTailBytes || (settings_.most_bytes && bytes > *settings_.most_bytes * kTailShare) ||
         (settings_.most_seconds && seconds > *settings_.most_seconds * kTailShare) ||
         std::ranges::any_of(tails_.points, [](const auto& entry) { return entry.second >= kPointsWorthMerging; });
}

Result<Chunk> RecordingWriter::remove_tail(int64_t id) {
  std::string data;
  return database_.run("SELECT data FROM tails WHERE id = ?", {id}, [&](auto row) { data = row.bytes(0); })
      .and_then([&] { return database_.run("DELETE FROM tails WHERE id = ?", {id}); })
      .and_then([&]() -> Result<Chunk> {
        auto tail = ChunkCodec::decode(data);
        if (tail) {
          return tail;
        }
        return fail_damaged(tail.error().message);
      });
}

Status RecordingWriter::merge_tails() {
  tails_ = {};
  std::vector<int64_t> ids;
  Status status =
      database_.run("SELECT id FROM tails ORDER BY entity, id", {}, [&](auto row) { ids.push_back(row.number(0)); });
  Chunk merged;
  const auto store = [&] {
    if (status && !merged.times.empty()) {
      status = insert(kInsertChunk, merged).map([](size_t /*size*/) {});
    }
  };
  for (size_t i = 0; i < ids.size() && status; ++i) {
    const auto tail = remove_tail(ids[i]);
    if (!tail) {
      return fail(tail.error());
    }
    for (size_t point = 0; point < tail->times.size(); ++point) {
      if (!merged.can_add(*tail->entity, tail->times[point])) {
        store();
        merged = {};
      }
      merged.entity = tail->entity;
      merged.add(tail->times[point], tail->values_at(point));
    }
  }
  store();
  return status;
}

Status RecordingWriter::prune_old_episodes() {
  constexpr double kMostEpisodes = 2000;
  constexpr double kBytesEach = 1024;
  double most = kMostEpisodes;
  if (settings_.most_bytes) {
    most = std::min(most, *settings_.most_bytes * kTailShare / kBytesEach);
  }
  return prune_episodes(database_, oldest_time_to_keep().value_or(INT64_MIN), static_cast<size_t>(most));
}

// In Unix milliseconds. Absent while nothing is to be pruned by age.
std::optional<int64_t> RecordingWriter::oldest_time_to_keep() const {
  if (settings_.most_seconds && latest_time_ >= ages_count_from_) {
    return to_milliseconds(latest_time_ - *settings_.most_seconds);
  }
  return std::nullopt;
}

Status RecordingWriter::prune() {
  if (const auto oldest = oldest_time_to_keep()) {
    if (Status pruned = database_.run("DELETE FROM chunks WHERE first_ms < ?1 AND last_ms < ?1", {*oldest}); !pruned) {
      return pruned;
    }
  }
  while (settings_.most_bytes) {
    // Free pages leave the file at the commit.
    const auto size = database_.number(
        "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, "
        "pragma_page_size WHERE EXISTS (SELECT 1 FROM chunks)");
    if (!size) {
      return fail(size.error());
    }
    if (*size == 0 || static_cast<double>(*size) <= *settings_.most_bytes) {
      break;
    }
    // By id, not by time: after the clock was set back, the earliest are the newest.
    if (Status pruned = database_.script("DELETE FROM chunks WHERE id = (SELECT min(id) FROM chunks)"); !pruned) {
      return pruned;
    }
  }
  return {};
}

}  // namespace gpusleuth
