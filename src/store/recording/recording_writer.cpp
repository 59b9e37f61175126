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
  const Status checked = database.run("PRAGMA quick_check(1)", {}, [&](auto row) { whole = row.bytes(0) == "ok"; });
  if (!checked || whole) {
    return checked;
  }
  return fail_damaged("SQLite's check of its pages fails");
}

}  // namespace

Status RecordingWriter::open() {
  const Status connected = connect();
  if (connected) {
    return connected;
  }
  return start_afresh(connected.error());
}

Status RecordingWriter::write(const Batch& batch) {
  const Status written = (is_connected_ ? Status() : connect()).and_then([&] { return commit(batch); });
  if (written) {
    return written;
  }
  return start_afresh(written.error()).and_then([&] { return commit(batch); });
}

Status RecordingWriter::connect() {
  is_connected_ = false;
  return create_file(settings_.path, settings_.appends)
      .and_then([&] { return open_recording(settings_.path, kWriteLockTimeout); })
      .and_then([&](Database&& opened) {
        database_ = std::move(opened);
        return has_tables(database_);
      })
      .and_then([&](bool used) { return used ? check_pages(database_) : Status(); })
      .and_then([&] { return is_of_this_version(database_); })
      .and_then([&](bool is_current) { return is_current ? Status() : create_tables(database_); })
      .and_then([&] { return settings_.on_episodes ? resume_episodes() : Status(); })
      .map([&] { is_connected_ = true; })
      .and_then([&] { return commit({.merges = true}); })  // what a killed writer left
      .and_then([&] {
        return database_.run("SELECT last_ms FROM chunks ORDER BY id DESC LIMIT 1", {},
                             [&](auto row) { latest_time_ = static_cast<double>(row.number(0)) / 1000; });
      });
}

// What was open when the last agent stopped is closed, until this one says that it goes on.
Status RecordingWriter::resume_episodes() {
  constexpr size_t kMostRestored = 200;
  return read_episodes(database_, INT64_MIN, INT64_MAX, kMostRestored)
      .and_then([&](std::vector<Mark> marks) {
        if (std::exchange(has_told_episodes_, true)) {
          return Status();
        }
        settings_.on_episodes(std::move(marks));
        return database_.script("UPDATE episodes SET holds = 0 WHERE holds");
      })
      .and_then([&] {
        return database_.run("INSERT OR IGNORE INTO notes VALUES (?, ?)",
                             {kEpisodesSinceNote, fmt::format("{:.0f}", std::floor(unix_seconds()))});
      });
}

// A clock that is wrong for a while must not make the whole history seem old.
void RecordingWriter::follow_clock(double time) {
  const double patience = settings_.most_seconds.value_or(kUnknown) * kTailShare;
  if (std::abs(time - latest_time_) > patience) {
    ages_count_from_ = time + patience;
  }
  latest_time_ = time;
}

Status RecordingWriter::start_afresh(const Error& damage) {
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
  // There seldom is one. It goes first: after a kill in between, SQLite would delete it beside a new file.
  fs::rename(settings_.path + "-journal", aside + "-journal", error);
  fs::rename(settings_.path, aside, error);
  if (error) {
    return fail_system(damage.message + "; cannot move it aside", error.value());
  }
  log::warning("{}: {}; it is kept as {}, and a new history begins", settings_.path, damage.message, aside);
  return connect();
}

Status RecordingWriter::commit(const Batch& batch) {
  Status status = database_.script("BEGIN IMMEDIATE");
  for (const auto& note : batch.notes) {
    status =
        status.and_then([&] { return database_.run("REPLACE INTO notes VALUES (?, ?)", {note.first, note.second}); });
  }
  status = status.and_then([&] { return add_tails(batch.points); })
               .and_then([&] {
                 if (batch.merges || tails_are_due()) {
                   return merge_tails().and_then([&] { return prune_old_episodes(); });
                 }
                 return Status();
               })
               .and_then([&] { return write_stack_rows(database_, batch.stacks); })
               .and_then([&] { return write_episodes(database_, batch.episodes); })
               .and_then([&] { return batch.episodes.empty() ? Status() : prune_old_episodes(); })
               .and_then([&] { return prune(); })
               .and_then([&] { return database_.script("COMMIT"); });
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
    if (is_new || !chunks[entry->second].can_take(*point.entity, *time)) {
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
        auto tail = codec_.decode(data);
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
      if (!merged.can_take(*tail->entity, tail->times[point])) {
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
  const auto oldest = to_milliseconds(latest_time_ - settings_.most_seconds.value_or(kUnknown));
  const double most = std::fmin(kMostEpisodes, settings_.most_bytes.value_or(kUnknown) * kTailShare / kBytesEach);
  return prune_episodes(database_, oldest && latest_time_ >= ages_count_from_ ? *oldest : INT64_MIN,
                        static_cast<size_t>(most));
}

Status RecordingWriter::prune() {
  if (const auto oldest = to_milliseconds(latest_time_ - settings_.most_seconds.value_or(kUnknown));
      oldest && latest_time_ >= ages_count_from_) {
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
