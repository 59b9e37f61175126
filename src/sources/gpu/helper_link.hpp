#pragma once

#include <string>
#include <vector>

#include "base/system/child_process.hpp"
#include "base/system/fd.hpp"
#include "sources/gpu/shared_progress.hpp"

namespace gpusleuth {

// How to start a helper. The arguments begin with the name that it sees.
struct HelperCommand {
  std::string program;
  std::vector<std::string> arguments;
};

// The agent's end of one helper process. Its socket does not block.
struct HelperLink {
  // Fails if the process or its socket cannot be made. The helper dies with the calling thread.
  static Result<HelperLink> start(const HelperCommand& command);

  ChildProcess process;
  Fd socket;
  SharedProgress progress;
};

}  // namespace gpusleuth
