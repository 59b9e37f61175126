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
    ssize_t size = 0;
    if (readable) {
      size = read(reader.get(), buffer.data(), buffer.size());
    }
    if (size > 0) {
      on_output({buffer.data(), static_cast<size_t>(size)});
    } else if (!child->has_ended()) {
      std::this_thread::sleep_for(1ms);
    } else if (readable || poll(&watched, 1, 0) == 0) {
      // It has ended and its output is read. We do not wait for the pipe to close, since something that it left
      // running may hold it open.
      return CommandEnd{false, child->exit_status()};
    }
  }
  return CommandEnd{true};
}

}  // namespace gpusleuth
