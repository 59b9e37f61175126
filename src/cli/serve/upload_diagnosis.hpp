#pragma once

// Diagnoses what a user pastes into the page. A hostile upload could take any amount of memory or time, so it is read
// in a separate process, under limits that the kernel enforces.

#include "base/system/fd.hpp"
#include "cli/command.hpp"

namespace gpusleuth {

// Returns the page's JSON for the upload in this file. It blocks for at most 20 s. An error is a text for the user.
Result<std::string> diagnose_upload(const Fd& upload);

// The internal command that the separate process runs.
Command diagnose_upload_command();

}  // namespace gpusleuth
