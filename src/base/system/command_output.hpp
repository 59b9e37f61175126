#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace gpusleuth {

// How a command ended.
struct CommandEnd {
  bool timed_out = false;
  int exit_status = 0;  // as a shell gives it; meaningless after a timeout
};

// Runs a program from PATH and blocks until it ends. `on_output` gets its standard output and error together, in pieces
// that are valid only during the call. `input` is a descriptor for its standard input, or -1 for none.
// At the deadline its process group is killed and not waited for. It fails only if the program cannot be started, with
// the code ENOENT if it is not installed.
Result<CommandEnd> run_command(const std::vector<std::string>& arguments, TimePoint deadline,
                               const std::function<void(std::string_view)>& on_output, int input = -1);

}  // namespace gpusleuth
