#pragma once

#include <string_view>

#include "model/findings/finding.hpp"

namespace gpusleuth::doctor {

// Tells a batch or model that is too large from fragmentation and from another process, by the figures in the message
// and by the functions in its traceback, each between blanks. Rewrites the finding's summary, action, blame and retry.
void explain_gpu_oom(Finding& finding, std::string_view message, std::string_view functions);

}  // namespace gpusleuth::doctor
