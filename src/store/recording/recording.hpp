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

// Writes on a thread of its own, so that no caller ever waits for a disk.
class Recorder {
 public:
  struct Settings {
    std::string path;
    bool appends = false;              // to what the file holds, as history does; else an existing file is refused
    std::optional<double> most_bytes;  // beyond these two, the oldest readings go
    std::optional<double> most_seconds;
    bool may_wait = false;  // observe() waits where the disk is slower than the caller, instead of dropping points
    // For an agent's history, which keeps its findings too. Called once, on the recorder's thread, with the latest
    // episodes that the file holds.
    std::function<void(std::vector<Mark>)> on_episodes{};
  };

  // Failures, those of opening included, are logged once and stop the recording; they never reach observe().
  // One that appends only pauses while the disk is full.
  explicit Recorder(Settings settings);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  // It is on disk within 5 s.
  void observe(const Point& point);

  // Keeps an episode of a finding, in place of an earlier telling of the same.
  void keep(Mark mark);

  // Keeps a job's sampled stacks. Each record builds on those before it, so once one is dropped the rest are too.
  void keep_stacks(const StackRecord& record);

  // Keeps a text about the whole recording, such as "command" or "exit_status".
  void note(const std::string& key, const std::string& value);

  // Writes all that is left, and says whether all was kept. It gives up on a disk that does not answer.
  Status close(Duration patience);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

// Gives a file's points in order of time, in bounded memory, even while an agent writes to it.
class RecordingReader {
 public:
  // A file of a newer version is refused, untouched.
  static Result<RecordingReader> open(const std::string& path, std::optional<double> since = {},
                                      std::optional<double> until = {});

  RecordingReader(RecordingReader&& other) noexcept;
  RecordingReader& operator=(RecordingReader&& other) noexcept;
  ~RecordingReader();

  // False at the end.
  Result<bool> next(Point& point);

  // In place of next(), and far quicker: whole chunks with the wanted signals, each entity's in order of time. They may
  // reach beyond the span that was asked for.
  Status scan(bool (*wanted)(Signal), const std::function<void(const Chunk&)>& sink);

  // Gives a job's sampled stacks from its start, whatever span was asked for, up to any damage.
  Status read_stacks(const StackSink& sink);

  [[nodiscard]] const std::map<std::string, std::string>& notes() const;

  // Of the findings in an agent's history, those that reach into the span, oldest first.
  [[nodiscard]] const std::vector<Mark>& episodes() const;

  // From 0 to 1.
  [[nodiscard]] double progress() const;

 private:
  struct State;
  explicit RecordingReader(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace gpusleuth
