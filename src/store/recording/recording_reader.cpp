// A reader gives what the file held when it was opened. It copies the tails at once, since the writer replaces them.
// Chunks never change, so it fetches them as their time comes, each batch under a lock of its own, and leaves out newer
// ones.

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#include "store/database.hpp"
#include "store/recording/chunk.hpp"
#include "store/recording/episode_table.hpp"
#include "store/recording/recording.hpp"
#include "store/recording/recording_schema.hpp"
#include "store/recording/stack_rows.hpp"

namespace gpusleuth {
namespace {

constexpr Duration kReadLockTimeout = 30s;

// A row of the table `chunks` or `tails`. Its times are Unix milliseconds.
struct StoredChunk {
  int64_t first = INT64_MIN;
  int64_t last = INT64_MIN;
  int64_t id = 0;
  std::string data;
  bool is_tail = false;
};

StoredChunk stored_in(Database::Row row, bool is_tail) {
  return {row.number(0), row.number(1), row.number(2), std::string(row.bytes(3)), is_tail};
}

struct Cursor {
  Chunk chunk;
  std::pair<bool, int64_t> written;  // orders the chunks of one entity
  size_t index = 0;

  [[nodiscard]] int64_t time() const { return chunk.times[index]; }
};

auto identity_of(const Entity& entity) { return std::tie(entity.kind, entity.host, entity.name); }

// The order in which points are given. It does not depend on where the writer happened to end its chunks.
bool comes_later(const std::unique_ptr<Cursor>& one, const std::unique_ptr<Cursor>& other) {
  if (one->time() != other->time()) {
    return one->time() > other->time();
  }
  const auto order = identity_of(*one->chunk.entity) <=> identity_of(*other->chunk.entity);
  if (std::is_neq(order)) {
    return std::is_gt(order);
  }
  return one->written > other->written;
}

// A priority queue of cursors, earliest first. The entities of one tick mostly have their next points at the same time
// again, and so come back in order. Those go through a plain queue, and only the others through a heap.
class CursorQueue {
 public:
  [[nodiscard]] bool empty() const { return in_order_.empty() && heap_.empty(); }

  // The time of the earliest. The queue must not be empty, here and in pop().
  [[nodiscard]] int64_t next_time() const {
    if (heap_.empty()) {
      return in_order_.front()->time();
    }
    if (in_order_.empty()) {
      return heap_.front()->time();
    }
    return std::min(in_order_.front()->time(), heap_.front()->time());
  }

  void push(std::unique_ptr<Cursor> cursor) {
    if (in_order_.empty() || comes_later(cursor, in_order_.back())) {
      in_order_.push_back(std::move(cursor));
    } else {
      heap_.push_back(std::move(cursor));
      std::ranges::push_heap(heap_, comes_later);
    }
  }

  std::unique_ptr<Cursor> pop() {
    std::unique_ptr<Cursor> earliest;
    if (heap_.empty() || (!in_order_.empty() && comes_later(heap_.front(), in_order_.front()))) {
      earliest = std::move(in_order_.front());
      in_order_.pop_front();
    } else {
      std::ranges::pop_heap(heap_, comes_later);
      earliest = std::move(heap_.back());
      heap_.pop_back();
    }
    return earliest;
  }

 private:
  std::deque<std::unique_ptr<Cursor>> in_order_;
  std::vector<std::unique_ptr<Cursor>> heap_;
};

int64_t bound(std::optional<double> seconds, int64_t open_end) {
  if (!seconds || !is_known(*seconds)) {
    return open_end;
  }
  const int64_t farthest = *seconds < 0 ? INT64_MIN : INT64_MAX;
  return to_milliseconds(*seconds).value_or(farthest);
}

}  // namespace

struct RecordingReader::State {
  std::string path;
  int64_t since = 0;
  int64_t until = 0;
  Database database;

  std::map<std::string, std::string> notes;
  std::vector<EpisodeRecord> episodes;

  std::vector<StoredChunk> tails;  // the earliest last
  int64_t newest_chunk = 0;
  StoredChunk upcoming;             // the next of the table `chunks`, in order of time
  bool upcoming_is_spent = true;    // it has been opened, so the next must be fetched
  std::deque<StoredChunk> fetched;  // those that follow `upcoming`
  bool chunks_are_over = false;
  CursorQueue cursors;
  std::map<std::tuple<EntityKind, std::string, std::string>, EntityPointer> entities;

  double start = 0;
  double end = 0;
  double progress = 0;

  Status read_snapshot() {
    const auto add_tail = [&](Database::Row row) { tails.push_back(stored_in(row, true)); };
    const auto add_note = [&](Database::Row row) { notes[std::string(row.bytes(0))] = row.bytes(1); };
    const auto set_extent = [&](Database::Row row) {
      start = static_cast<double>(std::max(row.number(0), since));
      end = static_cast<double>(std::min(row.number(1), until));
      newest_chunk = row.number(2);
    };
    // One transaction, so that the writer cannot merge tails into chunks between the queries.
    if (Status status = database.script("BEGIN"); !status) {
      return status;
    }
    if (Status status = database.run("SELECT key, value FROM notes", {}, add_note); !status) {
      return status;
    }
    constexpr auto kSelectTails = "SELECT first_ms, last_ms, id, data FROM tails WHERE last_ms >= ? AND first_ms <= ?";
    if (Status status = database.run(kSelectTails, {since, until}, add_tail); !status) {
      return status;
    }
    std::ranges::sort(tails, std::greater(), &StoredChunk::first);
    constexpr auto kSelectExtent =
        "SELECT min(first_ms), max(last_ms), (SELECT max(id) FROM chunks) FROM "
        "(SELECT first_ms, last_ms FROM chunks UNION ALL SELECT first_ms, last_ms FROM tails)";
    if (Status status = database.run(kSelectExtent, {}, set_extent); !status) {
      return status;
    }
    if (notes.contains(std::string(kEpisodesSinceNote))) {
      constexpr size_t kMostEpisodes = 10000;
      auto read = read_episodes(database, since, until, kMostEpisodes);
      if (!read) {
        return fail(read.error());
      }
      episodes = std::move(*read);
    }
    return database.script("COMMIT");
  }

  Status connect() {
    auto opened = open_recording(path, kReadLockTimeout);
    if (!opened) {
      return fail(opened.error());
    }
    database = std::move(*opened);
    const Result<bool> is_used = has_tables(database);
    if (!is_used) {
      return fail(is_used.error());
    }
    if (!*is_used) {
      chunks_are_over = true;
      return {};
    }
    return read_snapshot();
  }

  // Fetches the next chunks of the same span as `upcoming`, or else the first of a later span.
  // SQLite does not seek by the id in a comparison of (first_ms, last_ms, id), so these are two queries. A recording of
  // many GPUs has thousands of chunks of one span, and taking the lock for each would cost more than reading it.
  Status fetch_batch() {
    // SQLite would take the journal of a new file at this path for this file's.
    if (database.has_moved()) {
      return fail("the file was moved or deleted");
    }
    const auto keep = [&](Database::Row row) { fetched.push_back(stored_in(row, false)); };
    Status status = database.run(
        "SELECT first_ms, last_ms, id, data FROM chunks INDEXED BY chunks_by_time "
        "WHERE first_ms = ? AND last_ms = ? AND id > ? AND id <= ? ORDER BY id LIMIT 32",
        {upcoming.first, upcoming.last, upcoming.id, newest_chunk}, keep);
    if (!status || !fetched.empty()) {
      return status;
    }
    return database.run(
        "SELECT first_ms, last_ms, id, data FROM chunks INDEXED BY chunks_by_time "
        "WHERE (first_ms, last_ms) > (?, ?) AND last_ms >= ? AND first_ms <= ? AND id <= ? "
        "ORDER BY first_ms, last_ms, id LIMIT 1",
        {upcoming.first, upcoming.last, since, until, newest_chunk}, keep);
  }

  Status fetch_upcoming() {
    if (fetched.empty()) {
      // A batch that ends at a damaged page still gives the chunks before it. The next batch then reports the damage.
      if (Status status = fetch_batch(); fetched.empty()) {
        chunks_are_over = true;
        return status;
      }
    }
    StoredChunk& next = fetched.front();
    if (std::tie(next.first, next.last, next.id) <= std::tie(upcoming.first, upcoming.last, upcoming.id)) {
      chunks_are_over = true;
      return fail_damaged("its index is out of order");
    }
    upcoming = std::move(next);
    upcoming_is_spent = false;
    fetched.pop_front();
    return {};
  }

  // Decodes a chunk, and queues a cursor at its first wanted point.
  Status open_cursor(const StoredChunk& stored) {
    auto chunk = ChunkCodec::decode(stored.data);
    if (!chunk) {
      return fail_damaged(chunk.error().message);
    }
    if (chunk->times.front() != stored.first || chunk->times.back() != stored.last) {
      return fail_damaged("a chunk is filed under the wrong time");
    }
    EntityPointer& known = entities[identity_of(*chunk->entity)];
    if (!known || *known != *chunk->entity) {
      known = chunk->entity;
    }
    chunk->entity = known;
    const auto index = static_cast<size_t>(std::ranges::lower_bound(chunk->times, since) - chunk->times.begin());
    if (index < chunk->times.size()) {
      cursors.push(std::make_unique<Cursor>(Cursor{std::move(*chunk), {stored.is_tail, stored.id}, index}));
    }
    return {};
  }

  // Opens a cursor for every chunk and tail that starts no later than the next point.
  Status catch_up() {
    Status status;
    while (status) {
      if (upcoming_is_spent && !chunks_are_over) {
        status = fetch_upcoming();
        continue;
      }
      const bool is_tail = !tails.empty() && (chunks_are_over || tails.back().first < upcoming.first);
      if (!is_tail && chunks_are_over) {
        break;
      }
      const StoredChunk& earliest = is_tail ? tails.back() : upcoming;
      if (!cursors.empty() && earliest.first > cursors.next_time()) {
        break;
      }
      status = open_cursor(earliest);
      if (is_tail) {
        tails.pop_back();
      } else {
        upcoming_is_spent = true;
      }
    }
    return status;
  }
};

Result<RecordingReader> RecordingReader::open(const std::string& path, std::optional<double> since,
                                              std::optional<double> until) {
  auto state = std::make_unique<State>();
  state->path = path;
  state->since = bound(since, INT64_MIN);
  state->until = bound(until, INT64_MAX);
  if (const Status opened = state->connect(); !opened) {
    return fail_at(path, opened.error());
  }
  return RecordingReader(std::move(state));
}

RecordingReader::RecordingReader(std::unique_ptr<State> state) : state_(std::move(state)) {}
RecordingReader::RecordingReader(RecordingReader&& other) noexcept = default;
RecordingReader& RecordingReader::operator=(RecordingReader&& other) noexcept = default;
RecordingReader::~RecordingReader() = default;

Result<bool> RecordingReader::next(Point& point) {
  State& state = *state_;
  if (const Status status = state.catch_up(); !status) {
    return fail_at(state.path, status.error());
  }
  if (state.cursors.empty() || state.cursors.next_time() > state.until) {
    state.progress = 1;
    return false;
  }
  std::unique_ptr<Cursor> earliest = state.cursors.pop();
  Cursor& cursor = *earliest;
  const auto milliseconds = static_cast<double>(cursor.time());
  point.time = milliseconds / 1000;
  point.entity = cursor.chunk.entity;
  point.values = cursor.chunk.values_at(cursor.index);
  state.progress = std::clamp((milliseconds - state.start) / std::max(state.end - state.start, 1.0), 0.0, 1.0);
  if (++cursor.index < cursor.chunk.times.size()) {
    state.cursors.push(std::move(earliest));
  }
  return true;
}

Status RecordingReader::scan(bool (*wanted)(Signal), const std::function<void(const Chunk&)>& sink) {
  State& state = *state_;
  Status outcome;
  const auto give = [&](const StoredChunk& stored) {
    if (const auto chunk = ChunkCodec::decode(stored.data, wanted)) {
      sink(*chunk);
    } else {
      outcome = fail_damaged(chunk.error().message);
    }
  };
  while (!state.chunks_are_over) {
    if (const Status fetched = state.fetch_upcoming(); !fetched) {
      outcome = fetched;
    } else if (!state.chunks_are_over) {
      give(state.upcoming);
    }
  }
  std::for_each(state.tails.rbegin(), state.tails.rend(), give);
  if (outcome) {
    return outcome;
  }
  return fail_at(state.path, outcome.error());
}

Status RecordingReader::read_stacks(const StackSink& sink) { return read_stack_rows(state_->database, sink); }

const std::map<std::string, std::string>& RecordingReader::notes() const { return state_->notes; }

const std::vector<EpisodeRecord>& RecordingReader::episodes() const { return state_->episodes; }

double RecordingReader::progress() const { return state_->progress; }

}  // namespace gpusleuth
