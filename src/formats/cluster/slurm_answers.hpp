#pragma once

// Parsers for the output of the scontrol and squeue commands that we run ourselves.

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace gpusleuth {

struct SlurmNode {
  std::string name;
  std::string address;
  std::set<std::string, std::less<>> states;  // its state and flags, such as IDLE and DRAIN
  bool has_gpus = false;                      // whether its Gres lists any
  std::string reason;                         // its first line, without who gave it and when
  std::string comment;

  // `names` is a blank-separated list, such as "DOWN DRAIN".
  [[nodiscard]] bool has_any_state(std::string_view names) const;

  bool operator==(const SlurmNode&) const = default;
};

// Reads the output of `scontrol show node`, in its order. Lines that it does not know are skipped.
std::vector<SlurmNode> parse_slurm_nodes(std::string_view text);

// The value for squeue's --Format. No user can choose the text of any of these fields, so none can forge a row.
inline constexpr std::string_view kSlurmJobFields = "JobID:24,JobArrayID:48,HetJobID:24,BatchFlag:12,Requeue:4";

struct SlurmJob {
  // A name for this job alone. The bare id of an array's last task would mean the whole array.
  std::string own_name;
  bool can_be_requeued = false;
};

// Reads squeue's rows of kSlurmJobFields. Absent if the job with this id is not among them.
std::optional<SlurmJob> parse_slurm_job(std::string_view text, std::string_view id);

}  // namespace gpusleuth
