#pragma once

// What Slurm's commands print when we ask them.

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
  bool has_gpus = false;                      // as a generic resource
  std::string reason;                         // its first line, without who gave it and when
  std::string comment;

  [[nodiscard]] bool has_any_state(std::string_view names) const;  // which blanks separate

  bool operator==(const SlurmNode&) const = default;
};

// From `scontrol show node`, in its order. It passes over lines that it does not know.
std::vector<SlurmNode> parse_slurm_nodes(std::string_view text);

// For squeue's --Format. No user can choose the text of any of these.
inline constexpr std::string_view kSlurmJobFields = "JobID:24,JobArrayID:48,HetJobID:24,BatchFlag:12,Requeue:4";

struct SlurmJob {
  std::string own_name;  // which means it alone: the bare id of an array's last task would mean the whole array
  bool can_be_requeued = false;
};

// From squeue's rows of those fields. Absent if the job with this id is not among them.
std::optional<SlurmJob> parse_slurm_job(std::string_view text, std::string_view id);

}  // namespace gpusleuth
