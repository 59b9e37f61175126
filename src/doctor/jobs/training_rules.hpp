#pragma once

#include <optional>

#include "model/jobs/job_log.hpp"

// Judges the figures that a training loop prints. The findings have no keys yet.
namespace gpusleuth::doctor {

// A loss that became NaN or infinite and stayed so to the log's end. `has_failed` says that the job died afterwards.
std::optional<Finding> judge_loss(const JobLog& log, bool has_failed);

// Steps that spend half of their time or more waiting for data.
std::optional<Finding> judge_data_wait(const JobLog& log);

}  // namespace gpusleuth::doctor
