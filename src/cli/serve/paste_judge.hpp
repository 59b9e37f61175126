#pragma once

// The page's paste box. An upload may be made to take any amount of memory or time, so it is judged in a process of its
// own, under limits that the kernel enforces.

#include "base/system/fd.hpp"
#include "cli/command.hpp"

namespace gpusleuth {

// Gives the page's JSON for the upload in that file. It blocks for 20 s at most.
Result<std::string> judge_upload(const Fd& upload);

// What that process runs. It is not part of the interface.
Command judge_upload_command();

}  // namespace gpusleuth
