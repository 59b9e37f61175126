#pragma once

// Which of a job's processes are its ranks, and what each of them is doing.

#include <span>

#include "analysis/hangs/job_sample.hpp"
#include "model/jobs/frame_role.hpp"

namespace gpusleuth::analysis {

// Reads a process's rank from the text of /proc/PID/environ. It knows torchrun, DeepSpeed, Lightning, MPI and srun.
RankVariables read_rank_variables(std::string_view environment);

// Returns the value of a variable in such a text, as a view into it. It is empty if the variable is not set.
std::string_view find_variable(std::string_view environment, std::string_view name);

// What a process's latest stack shows.
struct RankActivity {
  FrameRole phase = FrameRole::none;  // such as a checkpoint or a compilation
  FrameRole wait = FrameRole::none;   // what it waits for
  bool is_launcher = false;
  bool is_helper = false;   // such as a loader's worker, which is no rank
  std::string collective;   // its name, if `wait` is one
  std::string source_line;  // of the innermost frame
  bool is_in_waiting_loop = false;
};

// A process that does the job's own work.
struct Rank {
  const ProcessSample* process = nullptr;
  std::optional<unsigned> number;  // global; either all of a job's ranks have one, or none has
  RankActivity activity;
};

// The ranks of a job on this host. A job of one process has one rank. So has a launcher that has started nothing yet.
struct JobRanks {
  std::vector<Rank> ranks;
  std::vector<unsigned> ended;  // ranks that belong on this host, and have no process any more
  unsigned world_size = 0;      // 0 if it is not known

  [[nodiscard]] bool is_whole_job() const { return world_size > 0 && ranks.size() + ended.size() >= world_size; }
  [[nodiscard]] bool has_ranks_elsewhere() const { return world_size > 1 && !is_whole_job(); }
};

// Picks the ranks from a job's processes, leaving out launchers and helpers. The result points into `processes`.
JobRanks find_ranks(std::span<const ProcessSample> processes);

}  // namespace gpusleuth::analysis
