#pragma once

// Readings over time in one SQLite file: a job's recording, or the agent's history. docs/recordings.md has the format.

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "model/profiles/stack_samples.hpp"
#include "model/reports/node_view.hpp"

namespace gpusleuth {

struct Chunk;

// Notes in a recording of `run`: what was found in the job's output and stacks, as write_findings() gives it, and the
// lines of a standstill that had not ended, as write_stack_lines() gives them.
inline constexpr auto kJobFindingsNote = "job_findings";
inline constexpr auto kStacksNote = "stacks";

// Whether a file that starts so is an SQLite database.
bool starts_like_recording(std::string_view start);

// Writes a recording or a history. The writing happens on a thread of its own, so that no caller waits for the disk.
// Any thread may add to it.
class Recorder {
 public:
  struct Settings {
    std::string path;
    bool appends = false;  // to an existing file, as a history does; without it, an existing file is an error
    // Beyond either of these limits, the oldest readings are deleted.
    std::optional<double> most_bytes;
    std::optional<double> most_seconds;
    bool may_wait = false;  // observe() waits where the disk is slower than the caller, instead of dropping points
    // For an agent's history, which keeps its findings too. Called once, on the recorder's thread, with the latest
    // episodes that the file holds.
    std::function<void(std::vector<EpisodeRecord>)> on_episodes{};
  };

  // A failure, also one to open the file, is logged once and stops the recording; close() then returns it. A Recorder
  // that appends does not stop on a full disk, but pauses until there is room.
  explicit Recorder(Settings settings);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  // Queues a point, which is on disk within 5 s. If the queue is full it is dropped, unless `may_wait` is set.
  void observe(const Point& point);

  // Stores an episode of a finding, in place of any earlier state of the same episode.
  void keep(EpisodeRecord mark);

  // Keeps a job's sampled stacks. Each record builds on those before it, so once one is dropped the rest are too.
  void keep_stacks(const StackRecord& record);

  // Keeps a text about the whole recording, such as "command" or "exit_status".
  void note(const std::string& key, const std::string& value);

  // Writes all that is queued, and fails if anything was lost since the start. It gives up after `timeout` on a disk
  // that does not answer. The destructor calls it, with 5 s, if nobody has.
  Status close(Duration timeout);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

// Reads a file's points in order of time, in bounded memory, even while an agent writes to it. It gives what the file
// held when it was opened. It is not thread-safe.
class RecordingReader {
 public:
  // `since` and `until` are Unix seconds. It fails, without touching the file, if that is not a recording or is of a
  // newer version.
  static Result<RecordingReader> open(const std::string& path, std::optional<double> since = {},
                                      std::optional<double> until = {});

  RecordingReader(RecordingReader&& other) noexcept;
  RecordingReader& operator=(RecordingReader&& other) noexcept;
  ~RecordingReader();

  // Returns false at the end. After an error for a damaged chunk, it may be called again to go on with the rest.
  Result<bool> next(Point& point);

  // Use it instead of next() where the order between entities does not matter; it is far quicker. `sink` gets whole
  // chunks with the wanted signals, each entity's in order of time. They may reach beyond the span that was asked for.
  Status scan(bool (*wanted)(Signal), const std::function<void(const Chunk&)>& sink);

  // Gives a job's sampled stacks from its start, whatever span was asked for, up to any damage.
  Status read_stacks(const StackSink& sink);

  // What Recorder::note() stored.
  [[nodiscard]] const std::map<std::string, std::string>& notes() const;

  // Of the findings in an agent's history, those that reach into the span, oldest first.
  [[nodiscard]] const std::vector<EpisodeRecord>& episodes() const;

  // How far next() has come, from 0 to 1.
  [[nodiscard]] double progress() const;

 private:
  struct State;
  explicit RecordingReader(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace gpusleuth
