#include "launch/relay.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <termios.h>

#include <cerrno>
#include <cstdlib>

#include "base/clock.hpp"
#include "base/pipe.hpp"
#include "launch/step_counter.hpp"

namespace gpusleuth {
namespace {

void copy_size(int from, int to) {
  if (winsize size{}; ioctl(from, TIOCGWINSZ, &size) == 0) {
    ioctl(to, TIOCSWINSZ, &size);
  }
}

Channel open_channel(int stream) {
  if (termios mode{}; tcgetattr(stream, &mode) == 0) {
    Fd master(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    const char* name = master && unlockpt(master.get()) == 0 ? ptsname(master.get()) : nullptr;
    Fd slave(name != nullptr ? open(name, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1);
    // The real terminal turns line feeds into line ends.
    mode.c_oflag &= ~static_cast<tcflag_t>(OPOST);
    tcsetattr(slave.get(), TCSANOW, &mode);
    copy_size(stream, master.get());
    return {std::move(master), std::move(slave), {stream}};
  }
  auto ends = make_pipe();
  return ends ? Channel{std::move(ends->reader), std::move(ends->writer), {stream}} : Channel();
}

// False once nobody reads any more. A full disk loses output, as it would have without us.
bool write_all(int stream, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size = write(stream, bytes.data(), bytes.size());
    if (pollfd watched{stream, POLLOUT}; size < 0 && errno == EAGAIN) {
      poll(&watched, 1, -1);
    } else if (size < 0 && errno != EINTR) {
      return errno != EPIPE;
    }
    bytes.remove_prefix(static_cast<size_t>(std::max<ssize_t>(size, 0)));
  }
  return true;
}

void note_signal(const Fd& caught, const std::vector<Channel>& channels, SharedBoard& board) {
  if (signalfd_siginfo info{}; read(caught.get(), &info, sizeof info) == sizeof info) {
    board.witnessed.at(info.ssi_signo) = Clock::now().time_since_epoch().count();
    for (const Channel& channel : channels) {
      copy_size(channel.streams.front(), channel.ours.get());
    }
  }
}

}  // namespace

std::vector<Channel> open_channels() {
  struct stat output{};
  struct stat error{};
  const bool joined =
      fstat(1, &output) == 0 && fstat(2, &error) == 0 && output.st_dev == error.st_dev && output.st_ino == error.st_ino;
  std::vector<Channel> channels;
  for (int stream = 1; stream <= (joined ? 1 : 2); ++stream) {
    if (Channel channel = open_channel(stream); channel.ours && channel.jobs) {
      channel.streams.insert(channel.streams.end(), joined ? 1 : 0, 2);
      channels.push_back(std::move(channel));
    }
  }
  return channels;
}

void run_relay(std::vector<Channel> channels, const Pattern* steps, const Fd& launcher, const sigset_t& signals,
               SharedBoard& board) {
  // So that `pkill gpusleuth` does not look like a signal to the whole group.
  prctl(PR_SET_NAME, "job-relay");
  const Fd caught(signalfd(-1, &signals, SFD_CLOEXEC));
  std::vector<pollfd> watched{{caught.get(), POLLIN}, {launcher.get(), POLLIN}};
  for (Channel& channel : channels) {
    channel.jobs = Fd();
    watched.push_back({channel.ours.get(), POLLIN});
  }
  std::optional<StepCounter> counter = steps != nullptr ? std::optional(StepCounter(*steps)) : std::nullopt;
  std::vector<std::string> partial(channels.size());
  std::string buffer(size_t{1} << 16U, '\0');
  while (std::any_of(watched.begin() + 1, watched.end(), [](const pollfd& one) { return one.fd >= 0; })) {
    if (poll(watched.data(), watched.size(), -1) <= 0) {
      continue;
    }
    if (watched[0].revents != 0) {
      note_signal(caught, channels, board);
    }
    watched[1].fd = watched[1].revents != 0 ? -1 : watched[1].fd;
    for (size_t at = 0; at < channels.size(); ++at) {
      if (watched[at + 2].revents == 0) {
        continue;
      }
      const ssize_t size = TEMP_FAILURE_RETRY(read(channels[at].ours.get(), buffer.data(), buffer.size()));
      const std::string_view bytes(buffer.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
      if (bytes.empty() || !write_all(channels[at].streams.front(), bytes)) {
        channels[at].ours = Fd();
        watched[at + 2].fd = -1;
      } else if (counter) {
        counter->feed(bytes, partial[at]);
        board.steps = counter->steps();
      }
    }
  }
  _exit(0);
}

}  // namespace gpusleuth
