#pragma once

#include "intake/series_source.hpp"

namespace gpusleuth {

// Opens one job's part of an agent's history: its GPUs while it held them, the host during that time, and the agent's
// findings about those. `since` and `until` are Unix seconds. Returns null if the history has no GPU of the job within
// that span, and fails for a file that is not a recording.
Result<std::shared_ptr<SeriesSource>> open_job_source(const std::string& path, const std::string& job,
                                                      std::optional<double> since, std::optional<double> until);

}  // namespace gpusleuth
