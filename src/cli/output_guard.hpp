#pragma once

#include "cli/command.hpp"

namespace gpusleuth {

// Fails if a file that the command would write is one that it reads, or one that it also writes under another flag.
// Files are compared by device and inode, so it sees through links, other spellings and redirected streams. It also
// refuses to replace a file inside an input folder. It changes nothing on disk.
Status check_outputs(const Command& command, const Invocation& call);

}  // namespace gpusleuth
