#pragma once

#include <sys/types.h>

#include <set>
#include <span>

#include "base/clock.hpp"
#include "formats/paste/parser.hpp"
#include "intake/content_kind.hpp"
#include "intake/series_inputs.hpp"

namespace gpusleuth {

// A bundle is a folder with these in it.
inline constexpr std::string_view kBundleFacts = "facts.json";
inline constexpr std::string_view kBundleCommands = "commands/";

// Reads every kind of input that people save: output of commands, logs, tables, traces, recordings and bundles, plain,
// gzipped or in tar files. It recognises each by its content.
// Use it in three steps: open() reads the facts and finds the readings over time, series().play() streams those
// readings, and finish() returns everything else. diagnose_inputs() does the last two.
// An input that is damaged, or not finished by the deadline, is not an error: it gets a note, and what was read of it
// counts. It is not thread-safe.
class Intake {
 public:
  // How far the reading of a file has come.
  struct Progress {
    std::string_view name;        // valid only during the call
    size_t bytes = 0;             // so far, as they are stored; 0 if they are not counted
    std::optional<double> share;  // from 0 to 1; absent for a pipe
  };

  struct Settings {
    SeriesInputs::Settings series;  // its `since` holds for the events of logs too
    TimePoint deadline = TimePoint::max();
    size_t most_copied_bytes = SIZE_MAX;               // the limit on all temporary files together
    std::function<void(const Progress&)> on_progress;  // may be empty
  };

  // Everything but the readings over time.
  struct Contents {
    std::vector<Input> inputs;  // one for each file, with its format and notes
    std::vector<Facts> hosts;
    std::set<std::string> tested_hosts;  // where collective tests say they ran, which may be a container
    AgentReports agent_reports;
  };

  explicit Intake(Settings settings)
      : deadline_(settings.deadline),
        room_for_copies_(settings.most_copied_bytes),
        on_progress_(std::move(settings.on_progress)),
        series_(std::move(settings.series)) {}

  // Reads files, folders, and standard input for "-". It fails if a path cannot be opened, or an input is beyond a
  // limit.
  static Result<Intake> open(std::span<const std::string> paths, Settings settings);

  // Reads a file that is already open. `name` is what reports call it.
  Status add_file(const std::string& name, Fd file);

  // Adds readings that do not come from a file, such as those from Prometheus.
  void add_source(std::shared_ptr<SeriesSource> source);

  SeriesInputs& series() { return series_; }

  // The hosts that the facts have named so far.
  [[nodiscard]] std::set<std::string> named_hosts() const;

  // Call it once, after series() has been played to its end. Only then is it known which lines of a log were not
  // readings, and may be other output.
  Result<Contents> finish();

 private:
  // A file that was opened, with all that is packed in it.
  struct OpenFile {
    std::shared_ptr<const Fd> file;  // null unless it can be read again
    bool has_path = false;           // under which it can be opened again
    bool was_named = false;          // by the user, and not found in a folder
    bool wants_output = false;       // this is the second pass over a log, for its lines that are not readings
    size_t bytes_read = 0;
    size_t bytes_unpacked = 0;

    [[nodiscard]] Status check_expansion() const;
  };

  // A file with readings over time.
  struct Log {
    size_t place = 0;  // its index in files_
    std::shared_ptr<SeriesSource> source;
    std::shared_ptr<const Fd> text;  // null for a recording
    bool is_mixed = false;
  };

  // In these, `depth` counts the archives around a stream.
  Status read_path(const std::string& path, bool was_named);
  Status read_folder(const std::string& path);
  Status read_file(const std::string& name, Fd file, OpenFile opened);
  Status read_stream(const std::string& name, int depth, bool is_whole_file, const ByteSource& source,
                     OpenFile& opened);
  Status read_packed(const std::string& name, int depth, bool may_be_tar, const ByteSource& source, OpenFile& opened);
  bool read_document(const std::string& name, ContentKind kind, const ByteSource& source, bool was_named);
  void read_bundle_facts(const std::string& name, const ByteSource& source);
  void read_torch_trace(const std::string& name, const ByteSource& source);
  Status read_nsight(const std::string& name, const ByteSource& source, bool has_path);
  [[nodiscard]] ByteSource within_room_for_copies(const ByteSource& source);
  Status read_output(const std::string& name, const ByteSource& source, bool was_named);
  Status open_log(const std::string& name, ContentKind kind, const ByteSource& source, std::shared_ptr<const Fd> file,
                  bool has_path);
  Status finish_log(const Log& log);
  void report_progress(const Progress& progress) const;
  void note_unread(const std::string& name, std::string note, bool may_matter);
  [[nodiscard]] bool is_bundled_command(std::string_view name) const;

  TimePoint deadline_;
  size_t room_for_copies_;
  std::function<void(const Progress&)> on_progress_;
  SeriesInputs series_;
  double now_ = unix_seconds();
  std::vector<paste::ParsedFile> files_;
  std::vector<Log> logs_;
  std::set<std::pair<dev_t, ino_t>> visited_;  // folders, so that a loop of links ends
  std::string bundled_commands_;               // the path of the latest bundle's folder of commands
};

}  // namespace gpusleuth
