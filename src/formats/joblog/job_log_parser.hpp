#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "base/strings/shape_cache.hpp"
#include "formats/joblog/event_list.hpp"
#include "formats/joblog/line_layout.hpp"
#include "formats/joblog/training_figures.hpp"
#include "formats/paste/shell_lines.hpp"

namespace gpusleuth::joblog {

// Turns the lines of one file of a job's output into a JobLog, in bounded memory. Unlike the parsers of tools' output
// it is given every line, since a job may print anything. Only one thread may use it at a time.
class JobLogParser {
 public:
  // `path` names the log in evidence, and may give its rank and job. `now` and `since` apply to lines of the kernel's
  // log, and are as in paste::ParsedFile.
  JobLogParser(std::string_view path, double now, std::optional<double> since);

  // The line must be free of colours and secrets. It need not outlive the call.
  void parse(const paste::RelayedLine& relayed, size_t line_number);

  // In a long log, the caller may skip a line that has none of these phrases, as long as wants_next_line() is false.
  // Once the loss has diverged, one more NaN adds nothing, so the phrases for it are left out.
  static std::vector<std::string_view> significant_phrases(bool has_diverged);
  [[nodiscard]] bool has_diverged() const { return figures_.loss().bad_lines >= 2; }
  [[nodiscard]] bool wants_next_line() const { return lines_wanted_ > 0; }

  // Skipped lines still show that the job went on after an error.
  void count_skipped_lines(size_t lines) { log_.end.other_lines += lines; }

  // Whether the lines so far look like a job's output at all.
  [[nodiscard]] bool is_job_log() const;

  // Call it once, after the last line.
  JobLog finish();

 private:
  static constexpr size_t kLongAgo = SIZE_MAX / 2;  // in lines

  // What is remembered of one process between its lines.
  struct Process {
    TracebackParser traceback;
    std::optional<EventList::Number> last_event;
    size_t lines_since_event = 0;
    size_t lines_since_logged_error = kLongAgo;
    size_t lines_since_marker = kLongAgo;  // since a line that makes the next traceback harmless

    // These describe the traceback that is open.
    bool was_logged = false;  // it follows a logger's error, so something has caught it
    bool is_in_harmless_traceback = false;
    bool is_in_warning = false;              // it was logged as a warning
    std::optional<unsigned> rank_of_header;  // a logger puts its prefix before the first line only
    std::optional<LogEvent> cut_traceback;   // what to report if it never ends
  };

  // The line that is being parsed. Its views are valid during parse().
  struct CurrentLine {
    const LineLayout& layout;
    std::string_view text;  // without prefixes, and trimmed
    std::optional<unsigned> rank;
    std::string_view process;
    std::string_view host;
    bool is_warning = false;
  };

  // torchrun's summary of how one process ended, which takes several lines.
  struct LauncherEntry {
    std::string host;
    std::optional<unsigned> rank;
    std::optional<double> time;  // in Unix seconds
    bool is_first = false;       // it stands under "Root Cause"
  };

  Process& select_process(const paste::RelayedLine& relayed, std::string_view prefix);
  Process& process_named(const std::string& name);
  void set_cut_traceback(Process& process, std::optional<LogEvent> event);
  [[nodiscard]] LogEvent make_event(std::string_view message, std::optional<unsigned> rank,
                                    std::string_view host) const;
  [[nodiscard]] LogEvent make_event(std::string_view message, const CurrentLine& line) const;
  LogEvent* last_event_of(const Process& process);
  void add_event(Process& process, LogEvent&& event);

  bool parse_kernel_line(std::string_view text);
  void parse_line(const paste::RelayedLine& relayed, const JobLine& stripped, const LineLayout& layout);
  void parse_stack_line(Process& process, const CurrentLine& line);
  void parse_exception(Process& process, const CurrentLine& line, std::string_view exception);
  void parse_plain_line(Process& process, const CurrentLine& line);
  bool parse_launcher_entry(Process& process, const CurrentLine& line);
  bool parse_signature(Process& process, const CurrentLine& line);
  bool continue_memory_message(const Process& process, std::string_view text);
  void continue_empty_message(const Process& process, std::string_view text);
  void count_other_line(Process& process, const CurrentLine& line);

  JobLog log_;
  double now_;
  std::optional<double> since_;
  std::optional<unsigned> file_rank_;  // that the file's name gives
  size_t line_number_ = 0;
  size_t lines_wanted_ = 0;      // so many further lines must not be skipped
  size_t closing_error_at_ = 0;  // the value of `log_.end.other_lines` at `log_.closing_error`
  size_t typical_lines_ = 0;     // that only a job prints
  ShapeCache<LineLayout> layouts_;

  std::unordered_map<std::string, Process> processes_;  // by the prefixes of their lines
  std::string process_name_;                            // of the current line
  Process* process_ = nullptr;                          // of the current line
  size_t lines_until_eviction_ = 0;                     // counts lines of processes for which there was no room
  size_t cut_tracebacks_ = 0;                           // how many processes have one

  EventList events_;
  std::optional<LogEvent> kernel_kill_;  // the latest by the kernel's OOM killer
  TrainingFigures figures_;
  LauncherEntry launcher_entry_;
  std::optional<unsigned> spawned_rank_;  // to which mp.spawn says that the next traceback belongs
};

}  // namespace gpusleuth::joblog
