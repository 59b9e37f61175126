#pragma once

// The state that is kept for each host and each job while frames arrive. Flink and the embedded engine both drive
// these classes. Times are Unix milliseconds. Savepoints hold what save() returns, so its layout must not change.

#include "diagnosis/diagnoser.hpp"
#include "fleet/jobs/job_track.hpp"
#include "fleet/streaming/flink_calls.hpp"
#include "fleet/streaming/frame_wire.hpp"
#include "fleet/streaming/records.hpp"

namespace gpusleuth::fleet {

constexpr int64_t end_of_period(int64_t time_ms) { return ((time_ms / kPeriodMs) + 1) * kPeriodMs; }

using RecordSink = std::function<void(const Record&)>;

// Decides which records are worth sending: one whenever the findings change, and one every five minutes for readers
// that start later.
class FindingChanges {
 public:
  // Fills in the record's time and its opened and resolved keys, and sends it to `sink` if it is worth sending.
  void emit(Record record, int64_t time_ms, const RecordSink& sink);

  [[nodiscard]] bool has_findings() const { return !emitted_.empty(); }
  // The time at which a record is due even if nothing has changed.
  [[nodiscard]] int64_t repeat_ms() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(emitted_, emitted_ms_);
  }

 private:
  std::map<std::string, Severity> emitted_;
  int64_t emitted_ms_ = 0;
};

// Judges the frames of one host. For each period, call observe() with its frames in order, and then close().
class HostMonitor {
 public:
  explicit HostMonitor(std::string host);

  // Returns whether a frame of this time is newer than all before it. The caller must skip any other.
  [[nodiscard]] bool is_new(int64_t time_ms) const { return time_ms > last_frame_ms_ && time_ms >= done_ms_; }

  // Decodes the rest of a frame after decode_head(). It changes only a cache, so a malformed frame leaves no trace.
  Status read_body(std::string_view bytes, WireFrame& frame) { return decode_body(bytes, frame, known_); }

  // Adds a new, decoded frame. If it starts a new period, the previous one must have been closed.
  void observe(const WireFrame& frame, const RecordSink& sink);

  // Judges the open period, and returns the host's part in each job step.
  std::map<std::string, JobPart> close(const RecordSink& sink);

  // Sends the records that are due by `until_ms` while the host is silent: it is unreachable, and after a day
  // forgotten.
  void catch_up(int64_t until_ms, const RecordSink& sink);

  // The end of the open period, or 0 if none is open; and the end of the last period that was judged.
  [[nodiscard]] int64_t open_end_ms() const { return open_end_ms_; }
  [[nodiscard]] int64_t done_ms() const { return done_ms_; }

  // When catch_up() next has something to send. It is 0 once the host can be forgotten.
  [[nodiscard]] int64_t wake_ms() const;

  // Call these only while no period is open. Loading fails for a damaged state, or one of a later release.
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

// Compares the nodes of one job step. The methods mean the same as those of HostMonitor.
class JobMonitor {
 public:
  explicit JobMonitor(std::string job_step) : job_step_(std::move(job_step)) {}

  void observe(std::vector<JobPart> parts, int64_t end_ms, const RecordSink& sink);
  void catch_up(int64_t until_ms, const RecordSink& sink);

  [[nodiscard]] int64_t done_ms() const { return done_ms_; }
  [[nodiscard]] int64_t wake_ms() const;

  [[nodiscard]] std::string save() const;
  Status load(std::string_view saved);

 private:
  std::string job_step_;
  std::optional<JobTrack> track_;
  FindingChanges changes_;
  int64_t done_ms_ = 0;
};

// The bytes in which a part travels from a host's operator to its job's. Decoding fails if they are damaged.
std::string encode_job_part(const JobPart& part);
Result<JobPart> decode_job_part(std::string_view bytes);

}  // namespace gpusleuth::fleet
