#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/facts/facts.hpp"
#include "model/jobs/code_location.hpp"
#include "model/jobs/fatal_signal.hpp"
#include "model/jobs/log_signature.hpp"

namespace gpusleuth {

// A place in a job's log, as counts of the lines before it. The difference between two positions shows whether the job
// went on working after an error.
struct LogPosition {
  size_t work_lines = 0;   // progress bars, steps, losses
  size_t step_lines = 0;   // the work lines that are not progress bars, since a bar can be redrawn without any work
  size_t other_lines = 0;  // neither work, nor a part of an error, nor a scheduler's or tracker's closing words
};

// What was printed from one position to a later one. All is 0 if `to` is the earlier.
LogPosition printed_between(const LogPosition& from, const LogPosition& to);

// The larger of each count.
LogPosition latest_of(const LogPosition& one, const LogPosition& other);

// An exception, a line with a signature, or several alike in a row, as when every rank prints the same.
struct LogEvent {
  enum class Certainty : uint8_t {
    warning,  // the line calls itself a warning or information
    error,    // something went wrong, and the job may have caught it
    fatal,    // a process has ended
  };

  const LogSignature* signature = nullptr;  // null for an exception that has none
  Certainty certainty = Certainty::error;
  std::string message;                  // for an exception, with its name
  std::string value;                    // what the signature's pattern captured
  const FatalSignal* signal = nullptr;  // set if the line says that a signal ended a process
  std::optional<int> exit_status;

  std::vector<unsigned> ranks;  // global, in rising order
  std::string process;          // whatever the prefix of its line calls it
  std::string host;
  std::string job;  // the scheduler's id, if the line has it

  std::optional<double> time;  // if the line has a date; its zone is a guess

  bool is_of_kernel = false;  // the line is from the kernel's OOM killer
  bool is_cut_off = false;    // a traceback that ends before the line of its exception
  bool is_exception = false;
  bool was_handled = false;              // the next exception was raised from this one, or while it was handled
  bool is_first_exit = false;            // the launcher saw this process end before the others
  std::optional<CodeLocation> location;  // the innermost frame in the user's own code
  std::string script;                    // the outermost file of the user's own
  std::string functions;                 // the names in its traceback, each between blanks

  double count = 1;  // how many equal events this one stands for
  Evidence from;
  std::optional<Evidence> clue;  // for an exit: a line just before that calls itself an error and has no signature
  LogPosition position;          // at its last repeat

  [[nodiscard]] bool is_fatal() const { return certainty == Certainty::fatal; }
  [[nodiscard]] bool has_id(FindingId id) const { return signature != nullptr && signature->id == id; }
  [[nodiscard]] bool has_signal(FatalSignal::Kind kind) const { return signal != nullptr && signal->kind == kind; }
  [[nodiscard]] bool has_role(LogSignature::Role role) const { return signature != nullptr && signature->role == role; }
};

// The training loss, as far as it tells whether the job diverged.
struct LossHistory {
  std::optional<Evidence> last_finite;
  std::optional<Evidence> first_bad;  // of the NaN or infinite values since then
  size_t bad_lines = 0;
};

// The share of each step that the log itself says was spent waiting for data.
struct DataWait {
  size_t lines = 0;
  double median_share = 0;  // from 0 to 1
  Evidence example;
};

// What one file of a job's output says.
struct JobLog {
  std::string source;
  std::string job;                        // tells different jobs' or attempts' files apart; empty if nothing does
  std::vector<LogEvent> events;           // in the order of the file
  std::map<unsigned, std::string> hosts;  // by rank
  LogPosition end;
  std::optional<Evidence> closing_error;  // one of the last lines, which calls itself an error and has no signature
  LossHistory loss;
  DataWait data_wait;
  std::optional<int> exit_status;  // of the whole job, if we watched it end
};

// Records in every log how the job ended. After a status of 0, no error in the logs counts as a failure.
void note_exit_status(JobFacts& jobs, int status);

}  // namespace gpusleuth
