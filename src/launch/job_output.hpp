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

// A stream that passes through us: one that leads to a terminal, a pipe, a socket or /dev/null.
struct Channel {
  Fd ours;
  Fd jobs;
  std::vector<int> streams;  // 1, 2, or both where they lead to one place
  std::optional<TerminalMirror> terminal;
  std::string unfinished_line;
  OutputRing copy;  // for the watcher
};

// A file that the job writes itself, and that we only read.
struct OutputFile {
  Fd reader;
  off_t offset = 0;  // of the first byte that is not read yet
  std::vector<int> streams;
  std::string unfinished_line;

  // Gives what was added since the last call, piece by piece; of more than `most` bytes, only the newest. It sets
  // `follows_gap` for a piece before which bytes were passed over.
  void read_added(off_t most, const std::function<void(std::string_view piece, bool follows_gap)>& sink);
};

struct JobOutput {
  std::vector<Channel> channels;
  std::vector<OutputFile> files;
  bool wants_unbuffered =
      false;  // steps are counted in standard output, which has room for what the job would have held back
};

// A stream that is neither, or that already refuses writes, is left to the job and is not read. So is /dev/null, unless
// steps are to be counted.
JobOutput open_job_output(bool counts_steps);

}  // namespace gpusleuth
