#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "model/findings/finding.hpp"

namespace gpusleuth {

// A kind of line in a job's log, and what it means. log_signatures.inc lists them.
struct LogSignature {
  // How it competes with other lines for being the first cause.
  enum class Role : uint8_t {
    cause,      // it explains a failure by itself
    exception,  // the same, but only as the line of an exception; it adds advice to what the traceback shows
    timeout,    // a rank gave up waiting for others
    stop,       // the scheduler or a person ended the job, and all that follows is a consequence
    symptom,    // it usually follows from something else, and is the first cause only if nothing else is there
    exit,       // it gives a signal or an exit status, and the signal decides
    restart,    // the job is started again
    finish,     // the job says that it has ended well
    harmless,   // it looks like a failure and is none
    ignored,    // the traceback that it stands in or before ends nothing
  };

  // Whether the line shows that a process has ended, or only that something went wrong in it.
  enum class Ends : uint8_t { maybe, yes };
  enum class Retry : uint8_t { no, yes, unknown };

  std::string_view phrases;  // separated by bars, and each of 6 characters or more; the line must hold one
  // If not empty, the line must match this too.
  std::string_view pattern;
  // What the pattern's groups hold, a letter each: h host, r rank, s signal, x exit status, j job id, v any other
  // value.
  std::string_view captures;
  Role role{};
  Ends ends{};
  FindingId id{};
  Blame blame{};
  Retry retry{};
  // In both, {} stands for the captured value. If empty: the exception itself, and the id's own action.
  std::string_view summary;
  std::string_view action;
};

// Where several match a line, the first counts.
std::span<const LogSignature> log_signatures();

}  // namespace gpusleuth
