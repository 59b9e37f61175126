#pragma once

// How a job's standard output and error are read, so that each write succeeds or fails as it would without us.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/system/fd.hpp"
#include "launch/output_ring.hpp"
#include "launch/terminal_mirror.hpp"

namespace gpusleuth {

// Receives a job's output piece by piece. `piece` is valid only during the call. `follows_gap` says that bytes were
// skipped just before it.
using PieceSink = std::function<void(std::string_view piece, bool follows_gap)>;

// A stream that leads to a terminal, a pipe, a socket or /dev/null. The job writes to a pipe or a pseudo-terminal of
// ours instead, and the relay copies that to the real stream.
struct RelayedStream {
  Fd relay_end;                            // the relay reads from this
  Fd job_end;                              // the job writes to this
  std::vector<int> streams;                // descriptor 1, 2, or both if they lead to the same place
  std::optional<TerminalMirror> terminal;  // present if the real stream is a terminal
  OutputRing copy;                         // the newest output, for the watcher and the step counter
};

// A regular file that the job writes directly. We only read it.
struct OutputFile {
  Fd reader;
  off_t offset = 0;          // of the first byte that has not been read yet
  std::vector<int> streams;  // as in RelayedStream

  // Passes what was appended since the last call to `sink`. If that is more than `most` bytes, it passes only the
  // newest `most`. A file that has shrunk is read again from its start.
  void read_added(off_t most, const PieceSink& sink);
};

// All the places from which we can read a job's standard output and error.
struct JobOutput {
  std::vector<RelayedStream> channels;
  std::vector<OutputFile> files;
  // Whether Python should be told not to buffer, because we count steps in its standard output.
  bool wants_unbuffered = false;
};

// Chooses how to read each of our own two output streams, which the job inherits. A stream of any other kind, or one
// that already refuses writes, is left to the job and is not read. So is /dev/null, unless steps are to be counted.
JobOutput open_job_output(bool counts_steps);

}  // namespace gpusleuth
