#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpusleuth {

// For squeue's --format. The first word tells its lines from warnings.
inline constexpr std::string_view kSqueueAccountFormat = "account|%A|%a";

// Whether squeue's --jobs takes it as one job: a number, a task of an array, a part of a heterogeneous job, or a SLUID.
bool is_slurm_job_id(std::string_view text);

// The account in squeue's answer on one job: empty if the job has none, and nothing if it lists no job. For the first
// job of an array or of a heterogeneous job, squeue lists the others too.
std::optional<std::string> parse_squeue_account(std::string_view output, std::string_view job);

}  // namespace gpusleuth
