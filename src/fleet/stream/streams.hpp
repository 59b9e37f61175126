#pragma once

// One host's and one job's part of a stream. Flink and the embedded engine both drive these.

#include "diagnosis/diagnoser.hpp"
#include "fleet/jobs/job_track.hpp"
#include "fleet/stream.hpp"
#include "fleet/stream/frame_wire.hpp"
#include "fleet/stream/records.hpp"

namespace gpusleuth::fleet {

constexpr int64_t end_of_period(int64_t time_ms) { return ((time_ms / kPeriodMs) + 1) * kPeriodMs; }

using RecordSink = std::function<void(const Record&)>;

// Makes a record when the findings have changed, and every few minutes for readers that come later.
class FindingChanges {
 public:
  void emit(Record record, int64_t time_ms, const RecordSink& sink);

  [[nodiscard]] bool has_findings() const { return !emitted_.empty(); }
  [[nodiscard]] int64_t repeat_ms() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(emitted_, emitted_ms_);
  }

 private:
  std::map<std::string, Severity> emitted_;
  int64_t emitted_ms_ = 0;
};

class HostStream {
 public:
  explicit HostStream(std::string host);

  // Whether a frame of that time is newer than all before. Others are to be passed over.
  [[nodiscard]] bool is_new(int64_t time_ms) const { return time_ms > last_frame_ms_ && time_ms >= done_ms_; }

  // After decode_head(). It changes nothing that is judged, so a frame that is malformed leaves no trace.
  Status read_body(std::string_view bytes, WireFrame& frame) { return decode_body(bytes, frame, known_); }

  // For a new frame that has been read. The period before must be closed.
  void observe(const WireFrame& frame, const RecordSink& sink);

  // Judges the open period.
  std::map<std::string, Share> close(const RecordSink& sink);

  // Says what is due up to then of a host that is silent.
  void catch_up(int64_t until_ms, const RecordSink& sink);

  [[nodiscard]] int64_t open_end_ms() const { return open_end_ms_; }
  [[nodiscard]] int64_t done_ms() const { return done_ms_; }

  // 0 once it can be forgotten.
  [[nodiscard]] int64_t wake_ms() const;

  // Between periods.
  [[nodiscard]] std::string save() const;
  Status load(std::string_view saved);

 private:
  NodeState state();

  std::string host_;
  Diagnoser diagnoser_;
  FindingChanges changes_;
  Origin::Kind origin_ = Origin::Kind::live;
  std::map<std::string, std::string> faults_;  // of the latest period, encoded, by key
  bool is_judged_ = false;                     // by its agent, in that period
  int64_t last_frame_ms_ = -1;
  int64_t spacing_ms_ = 0;
  int64_t done_ms_ = 0;
  bool is_forgotten_ = false;

  int64_t open_end_ms_ = 0;
  KnownEntities known_;
};

class JobStream {
 public:
  explicit JobStream(std::string team) : team_(std::move(team)) {}

  void observe(std::vector<Share> shares, int64_t end_ms, const RecordSink& sink);
  void catch_up(int64_t until_ms, const RecordSink& sink);

  [[nodiscard]] int64_t done_ms() const { return done_ms_; }
  [[nodiscard]] int64_t wake_ms() const;

  [[nodiscard]] std::string save() const;
  Status load(std::string_view saved);

 private:
  std::string team_;
  std::optional<JobTrack> track_;
  FindingChanges changes_;
  int64_t done_ms_ = 0;
};

std::string encode_share(const Share& share);
Result<Share> decode_share(std::string_view bytes);

}  // namespace gpusleuth::fleet
