#include "launch/job_output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/log.hpp"
#include "base/system/pipe.hpp"

namespace gpusleuth {
namespace {

bool accepts_writes(int stream) {
  pollfd watched{stream, 0};
  return (fcntl(stream, F_GETFL) & O_ACCMODE) != O_RDONLY && poll(&watched, 1, 0) == 0;
}

bool is_null_device(const struct stat& about) {
  struct stat null{};
  return S_ISCHR(about.st_mode) && stat("/dev/null", &null) == 0 && about.st_rdev == null.st_rdev;
}

bool is_on_full_disk(int stream) {
  struct statvfs disk{};
  return fstatvfs(stream, &disk) == 0 && disk.f_blocks > 0 && disk.f_bavail == 0;
}

// Relays through a pseudo-terminal, so that the job still sees a terminal. On failure, `channel.job_end` stays closed.
void open_terminal(int stream, RelayedStream& channel) {
  Fd master(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!master || unlockpt(master.get()) != 0) {
    return;
  }
  if (const char* name = ptsname(master.get())) {
    channel.job_end = Fd(open(name, O_RDWR | O_NOCTTY | O_CLOEXEC));
  }
  channel.terminal.emplace(stream, master.get());
  channel.relay_end = std::move(master);
}

// Adds `streams`, which all lead to one place, to the output. Returns whether we can read what the job writes there.
bool add_streams(const std::vector<int>& streams, bool counts_steps, JobOutput& output) {
  const int stream = streams.front();
  struct stat about{};
  if (fstat(stream, &about) != 0 || !accepts_writes(stream)) {
    return false;
  }
  if (S_ISREG(about.st_mode)) {
    Fd reader(open(fmt::format("/proc/self/fd/{}", stream).c_str(), O_RDONLY | O_CLOEXEC));
    if (!reader) {
      if (counts_steps) {
        log::warning("--progress-regex cannot read the file that the job writes to: {}", std::strerror(errno));
      }
      return false;
    }
    output.files.push_back({std::move(reader), about.st_size, streams});
    return !is_on_full_disk(stream);
  }
  RelayedStream channel;
  if (isatty(stream) != 0) {
    open_terminal(stream, channel);
  } else if (S_ISFIFO(about.st_mode) || S_ISSOCK(about.st_mode) || (counts_steps && is_null_device(about))) {
    Pipe ends = make_pipe().value_or(Pipe());
    channel.relay_end = std::move(ends.reader);
    channel.job_end = std::move(ends.writer);
  }
  if (!channel.job_end) {
    return false;
  }
  channel.streams = streams;
  output.channels.push_back(std::move(channel));
  return true;
}

}  // namespace

void OutputFile::read_added(off_t most, const PieceSink& sink) {
  constexpr off_t kLargestPiece = off_t{1} << 16U;
  struct stat about{};
  if (fstat(reader.get(), &about) != 0) {
    return;
  }
  if (about.st_size < offset) {
    offset = 0;
  }
  bool follows_gap = about.st_size - offset > most;
  offset = std::max(offset, about.st_size - most);
  std::string buffer(static_cast<size_t>(std::min(about.st_size - offset, kLargestPiece)), '\0');
  while (offset < about.st_size) {
    const ssize_t size = pread(reader.get(), buffer.data(), buffer.size(), offset);
    if (size <= 0) {
      return;
    }
    offset += size;
    sink({buffer.data(), static_cast<size_t>(size)}, std::exchange(follows_gap, false));
  }
}

JobOutput open_job_output(bool counts_steps) {
  struct stat out{};
  struct stat error{};
  const bool joined = fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
                      out.st_dev == error.st_dev && out.st_ino == error.st_ino && accepts_writes(STDOUT_FILENO) &&
                      accepts_writes(STDERR_FILENO);
  JobOutput output;
  if (joined) {
    output.wants_unbuffered = add_streams({STDOUT_FILENO, STDERR_FILENO}, counts_steps, output);
  } else {
    output.wants_unbuffered = add_streams({STDOUT_FILENO}, counts_steps, output);
    add_streams({STDERR_FILENO}, counts_steps, output);
  }
  output.wants_unbuffered = output.wants_unbuffered && counts_steps;
  return output;
}

}  // namespace gpusleuth
