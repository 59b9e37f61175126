#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "model/readings/series.hpp"
#include "store/database.hpp"
#include "store/recording/chunk.hpp"
#include "store/recording/recording.hpp"
#include "store/recording/stack_rows.hpp"

namespace gpusleuth {

// The half of a Recorder that waits for the disk; only the Recorder's thread uses it.
// It holds no points between commits. Each commit adds a short chunk for each entity, called a tail. Now and then the
// tails are read back and merged into long chunks, which compress far better.
class RecordingWriter {
 public:
  struct Batch {
    std::deque<Point> points;  // one without an entity or a usable time is passed over
    std::map<std::string, std::string> notes;
    std::vector<EpisodeRecord> episodes;
    std::vector<StackRow> stacks;
    bool merges = false;  // merge the tails now, however few they are
  };

  explicit RecordingWriter(Recorder::Settings settings) : settings_(std::move(settings)) {}

  // Creates or opens the file. A damaged history is moved aside and a new one begun, here and in write().
  Status open();
  // Writes the whole batch or none of it. It may be called again after a failure.
  Status write(const Batch& batch);

 private:
  struct Tails {
    std::map<std::string, size_t> points;  // by entity
    size_t bytes = 0;
    int64_t first_time = INT64_MAX;
    int64_t last_time = INT64_MIN;
  };

  Status connect();
  Status prepare_file();
  Status resume_episodes();
  void follow_clock(double time);
  Status replace_if_damaged(const Error& damage);
  Status commit(const Batch& batch);
  Status write_in_transaction(const Batch& batch);
  Status add_tails(const std::deque<Point>& points);
  Result<size_t> insert(const char* statement, const Chunk& chunk);
  [[nodiscard]] bool tails_are_due() const;
  Result<Chunk> remove_tail(int64_t id);
  Status merge_tails();
  [[nodiscard]] std::optional<int64_t> oldest_time_to_keep() const;
  Status prune();
  Status prune_old_episodes();

  Recorder::Settings settings_;
  Database database_;
  bool is_connected_ = false;
  bool has_restored_episodes_ = false;
  ChunkCodec codec_;
  Tails tails_;
  double latest_time_ = kUnknown;  // of the point that came last
  double ages_count_from_ = 0;     // in Unix seconds; nothing is pruned by age before then
};

}  // namespace gpusleuth
