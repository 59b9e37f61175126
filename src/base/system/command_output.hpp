#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace gpusleuth {

struct CommandEnd {
  bool timed_out = false;
  int exit_status = 0;
};

// Runs a program from PATH, and hands over its output and errors as they come. At the deadline its process group is
// killed and not waited for. Fails with the code ENOENT if it is not installed. `input` is a descriptor for its
// standard input.
Result<CommandEnd> run_command(const std::vector<std::string>& arguments, TimePoint deadline,
                               const std::function<void(std::string_view)>& on_output, int input = -1);

}  // namespace gpusleuth
