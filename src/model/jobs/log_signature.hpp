#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "model/findings/finding.hpp"

namespace gpusleuth {

// One kind of line in a job's log, and what it means. log_signatures.inc lists them all, and shows how to add one.
//
// The parser turns each line that matches a signature into a LogEvent. doctor/jobs/first_cause.cpp then picks the event
// that the others follow from, and the report shows that signature's id, summary and action.
struct LogSignature {
  // How the line competes with others for being the first cause of a failure. A cause beats a timeout, a timeout beats
  // a stop, and a stop beats a symptom. Most new signatures are a `cause` or an `exception`.
  enum class Role : uint8_t {
    cause,      // It explains a failure by itself: "CUDA out of memory".
    exception,  // The same, but it matches only the last line of a traceback: "ModuleNotFoundError".
    timeout,    // A rank gave up waiting for others: "Watchdog caught collective".
    stop,       // The scheduler or a person ended the job, so later errors do not count: "DUE TO TIME LIMIT".
    symptom,    // It usually follows from another error: "Connection closed by peer".
    exit,       // It gives a signal or an exit status. A crash or SIGKILL is a cause, and all else is a symptom.

    // The rest are markers, which are never reported. The parser relies on their coming last.
    restart,   // The job is started again, so earlier errors belong to an earlier attempt.
    finish,    // The job says that it has ended well.
    harmless,  // The line looks like a failure, but is none.
    ignored,   // The traceback that follows or contains this line does not end the job.
  };

  // `yes` if the line proves that a process has ended. `maybe` if the job could have caught the error and gone on; the
  // lines after it then decide.
  enum class Ends : uint8_t { maybe, yes };

  // Whether the job can succeed if it is started again unchanged. With `unknown`, the report does not say.
  enum class Retry : uint8_t { no, yes, unknown };

  // Plain texts, separated by `|`. The line must contain one of them, in the same case. Each needs 6 characters or
  // more.
  std::string_view phrases;

  // An RE2 regular expression that the line must match as well, or empty. It runs only on lines that have a phrase.
  std::string_view pattern;

  // What the pattern's groups hold, with one letter for each group: h for a host, r for a rank, s for a signal, x for
  // an exit status, j for a job id, and v for any other value.
  std::string_view captures;

  Role role{};
  Ends ends{};
  FindingId id{};  // the finding that it is reported as
  Blame blame{};
  Retry retry{};

  // What happened, in lower case and without a final stop. {} stands for the group `v`. If this is empty, the report
  // quotes the line. For the role `exit`, it only names the process that ended, if that is not the job itself.
  std::string_view summary;

  // What to do, in whole sentences. {} stands for the job id. If this is empty, the action of `id` is shown.
  std::string_view action;
};

// The rows of log_signatures.inc, in its order. If several match a line, the first one counts.
std::span<const LogSignature> log_signatures();

}  // namespace gpusleuth
