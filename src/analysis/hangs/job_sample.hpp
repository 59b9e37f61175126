#pragma once

// What is seen of a running job, about once a second, to tell whether it hangs.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/jobs/code_location.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth::analysis {

// What a launcher has told a process about its place in the job.
struct RankVariables {
  std::optional<unsigned> rank;
  std::optional<unsigned> world_size;
  std::optional<unsigned> local_rank;
  std::optional<unsigned> local_size;
  std::optional<unsigned> node_rank;

  bool operator==(const RankVariables&) const = default;
};

using Stack = std::vector<CodeLocation>;  // the innermost frame first

// One process of the job. Amounts cover the time since the last sample, and are 0 for a process that is new.
struct ProcessSample {
  unsigned pid = 0;
  unsigned parent = 0;
  char state = 'S';        // of its main thread, as in /proc/PID/stat
  bool is_python = false;  // also if we may not read it
  bool is_client = false;  // of a daemon or another host, as srun is
  RankVariables variables;

  double cores = 0;                       // that all its threads used, with the children that it has reaped
  double main_cores = 0;                  // that its main thread used or waited for; above 0 if it woke up at all
  double io_bytes = 0;                    // read and written, through files, pipes and sockets
  bool waits_on_standard_stream = false;  // for input, or for a reader of its output

  std::vector<Stack> stacks;                  // of its main thread, the latest last; empty if none could be read
  std::shared_ptr<const std::string> source;  // the file of the latest stack's innermost frame; may be null
};

// The whole job at one time.
struct JobSample {
  double time = 0;                       // Unix seconds
  unsigned root = 0;                     // the pid of the job's first process
  bool has_printed = false;              // since the last sample
  size_t step_lines = 0;                 // lines so far that look like a training's steps
  std::optional<double> steps;           // so far, by --progress-regex
  std::vector<Point> gpus;               // the latest readings of its GPUs
  bool has_unseen_gpu = false;           // the job may be working on a GPU of which there are no readings
  std::vector<ProcessSample> processes;  // empty where HangDetector::needs_processes() says no
};

}  // namespace gpusleuth::analysis
