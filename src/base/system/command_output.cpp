#include "base/system/command_output.hpp"

#include <poll.h>

#include <array>
#include <cerrno>
#include <thread>

#include "base/system/child_process.hpp"
#include "base/system/pipe.hpp"

namespace gpusleuth {

Result<CommandEnd> run_command(const std::vector<std::string>& arguments, TimePoint deadline,
                               const std::function<void(std::string_view)>& on_output, int input) {
  auto ends = make_pipe();
  if (!ends) {
    return fail(ends.error());
  }
  auto& [reader, writer] = *ends;
  auto child = ChildProcess::start(arguments.front(), arguments,
                                   {.input = input, .output = writer.get(), .error = writer.get()});
  if (!child) {
    return fail(child.error());
  }
  writer = Fd();

  std::array<char, 16384> buffer;
  while (Clock::now() < deadline) {
    pollfd watched{reader.get(), POLLIN};
    const bool readable = poll(&watched, 1, 20) > 0;
    if (const ssize_t size = readable ? read(reader.get(), buffer.data(), buffer.size()) : 0; size > 0) {
      on_output({buffer.data(), static_cast<size_t>(size)});
    } else if (!child->has_ended()) {
      std::this_thread::sleep_for(1ms);
    } else if (readable || poll(&watched, 1, 0) == 0) {
      // Something that it left running may hold the pipe open.
      return CommandEnd{false, child->exit_status()};
    }
  }
  return CommandEnd{true};
}

}  // namespace gpusleuth
