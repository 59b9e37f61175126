#pragma once

#include <string>
#include <vector>

#include "base/system/child_process.hpp"
#include "base/system/fd.hpp"
#include "sources/gpu/progress_board.hpp"

namespace gpusleuth {

struct HelperCommand {
  std::string program;
  std::vector<std::string> arguments;
};

// The agent's end of one helper process. Its socket does not block.
struct HelperLink {
  static Result<HelperLink> start(const HelperCommand& command);

  ChildProcess process;
  Fd socket;
  ProgressBoard board;
};

}  // namespace gpusleuth
