#pragma once

// Commands such as srun and docker run, which only ask another process to run the job.

#include <span>
#include <string>
#include <string_view>

namespace gpusleuth {

// Whether a process of this name, as /proc/PID/comm gives it, is such a client.
bool is_client_program(std::string_view name);

// Returns whole sentences that say what `run` cannot see of this command, and suggest a command that works. The result
// is empty if the command starts the job itself. It quotes none of the arguments, since they can hold secrets.
std::string advice_for_client(std::span<const std::string> command);

}  // namespace gpusleuth
