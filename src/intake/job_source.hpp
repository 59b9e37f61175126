#pragma once

#include "intake/series_source.hpp"

namespace gpusleuth {

// One job's part of an agent's history: its GPUs while it held them, the host meanwhile, and what the agent found of
// those. Null if the history has no GPU of the job within the span. It fails for a file that is no recording.
Result<std::shared_ptr<SeriesSource>> open_job_source(const std::string& path, const std::string& job,
                                                      std::optional<double> since, std::optional<double> until);

}  // namespace gpusleuth
