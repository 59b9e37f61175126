#pragma once

#include <string_view>

#include "model/findings/finding.hpp"
#include "model/jobs/gpu_oom_message.hpp"

namespace gpusleuth::doctor {

// Makes the summary, action, blame and retry of a job.gpu_oom finding more exact. The figures tell apart a batch or
// model that is too large, fragmentation, and another process. `functions` is LogEvent::functions of the traceback,
// which shows what the job was doing.
void explain_gpu_oom(Finding& finding, const GpuOomMessage& figures, std::string_view functions);

}  // namespace gpusleuth::doctor
