#pragma once

#include <string>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace gpusleuth {

// Reads a regular file of the job's, of at most `limit` bytes. The file may lie on the dead mount that makes the job
// hang, so this fails with ETIMEDOUT after 3 s. That leaves a thread behind, so do not call it again afterwards. It
// fails with ESTALE if the file was last written before `not_before`, in Unix seconds.
Result<std::string> read_job_file(const std::string& path, size_t limit, double not_before = 0);

}  // namespace gpusleuth
