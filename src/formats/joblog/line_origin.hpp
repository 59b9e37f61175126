#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpusleuth::joblog {

// A line of a job's log, with what its prefixes say of the process that printed it. All views are into the line,
// and those that no prefix gives are empty.
struct JobLine {
  std::string_view text;       // without the prefixes, but with its indentation
  std::string_view rank_text;  // the digits of its global rank, if a prefix gives that
  std::string_view process;    // the prefix that tells its process from the others, such as "[rank3]:"
  std::string_view host;       // if Ray's prefix gives it
  bool is_warning = false;     // a logger has marked it as a warning, as information or as debugging
};

// Removes the prefixes of torchrun, PyTorch, Ray, vLLM, SGLang, Docker Compose and the usual loggers.
JobLine strip_prefixes(std::string_view line);

// Returns the rank in a name such as rank_3.log, worker-3.err or torchrun's attempt_0/3/stderr.log.
std::optional<unsigned> rank_in_path(std::string_view path);

// Returns what tells the files of different jobs apart: the scheduler's job id in a name such as slurm-123.out or
// train.o4567, or the folder of torchrun's attempt. It is empty if the path has neither.
std::string job_in_path(std::string_view path);

}  // namespace gpusleuth::joblog
