#include "sources/gpu/helper_link.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/log.hpp"

namespace gpusleuth {

Result<HelperLink> HelperLink::start(const HelperCommand& command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail_system("socketpair", errno);
  }
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  fcntl(ours.get(), F_SETFL, O_NONBLOCK);

  const auto file = SharedProgress::create_file();
  auto progress = file.and_then([](const Fd& fd) { return SharedProgress::map(fd.get()); });
  if (!progress) {
    return fail(progress.error());
  }
  // A helper that cannot be killed would keep our standard error open, and whoever reads that waiting.
  const int errors = log::enabled(log::Level::debug) ? STDERR_FILENO : -1;
  auto process = ChildProcess::start(command.program, command.arguments, {theirs.get(), file->get(), errors});
  if (!process) {
    return fail(process.error());
  }
  return HelperLink{std::move(*process), std::move(ours), std::move(*progress)};
}

}  // namespace gpusleuth
