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

// The half of a Recorder that waits for the disk. Between commits it holds no points: each commit adds a short chunk
// per entity, a tail, and now and then the tails are read back and merged. A write may be tried after a failure.
class RecordingWriter {
 public:
  struct Batch {
    std::deque<Point> points;  // one without an entity or a usable time is passed over
    std::map<std::string, std::string> notes;
    std::vector<Mark> episodes;
    std::vector<StackRow> stacks;
    bool merges = false;  // the tails, however few they are
  };

  explicit RecordingWriter(Recorder::Settings settings) : settings_(std::move(settings)) {}

  Status open();
  // All of it or nothing.
  Status write(const Batch& batch);

 private:
  struct Tails {
    std::map<std::string, size_t> points;  // by entity
    size_t bytes = 0;
    int64_t first_time = INT64_MAX;
    int64_t last_time = INT64_MIN;
  };

  Status connect();
  Status resume_episodes();
  void follow_clock(double time);
  Status start_afresh(const Error& damage);
  Status commit(const Batch& batch);
  Status add_tails(const std::deque<Point>& points);
  Result<size_t> insert(const char* statement, const Chunk& chunk);
  [[nodiscard]] bool tails_are_due() const;
  Result<Chunk> remove_tail(int64_t id);
  Status merge_tails();
  Status prune();
  Status prune_old_episodes();

  Recorder::Settings settings_;
  Database database_;
  bool is_connected_ = false;
  bool has_told_episodes_ = false;
  ChunkCodec codec_;
  Tails tails_;
  double latest_time_ = kUnknown;  // of the point that came last
  double ages_count_from_ = 0;
};

}  // namespace gpusleuth
