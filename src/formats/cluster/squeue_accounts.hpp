#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpusleuth {

// The value for squeue's --format. The fixed first word distinguishes its rows from warnings.
inline constexpr std::string_view kSqueueAccountFormat = "account|%A|%a";

// Whether squeue's --jobs takes it as one job: a number, a task of an array, a part of a heterogeneous job, or a SLUID.
bool is_slurm_job_id(std::string_view text);

// Returns the job's account from squeue's output: "" if the job has none, and absent if no job is listed. When asked
// for the first job of an array or of a heterogeneous job, squeue lists the others too.
std::optional<std::string> parse_squeue_account(std::string_view output, std::string_view job);

}  // namespace gpusleuth
