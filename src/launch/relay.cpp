#include "launch/relay.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <thread>

#include "launch/job_signals.hpp"
#include "launch/step_counting_thread.hpp"

namespace gpusleuth {
namespace {

// Neither a change of a terminal's mode nor a growing file wakes poll(), so we check for those this often.
constexpr int kPollMilliseconds = 50;

// Other tasks may write to the same pipe, which keeps a write in one piece only up to PIPE_BUF. So we cut a longer
// write at a line end, and their lines cannot land in the middle of ours.
std::string_view next_atomic_write(std::string_view bytes) {
  if (bytes.size() <= PIPE_BUF) {
    return bytes;
  }
  const void* line_end = memrchr(bytes.data(), '\n', PIPE_BUF);
  if (line_end == nullptr) {
    return bytes;
  }
  return bytes.substr(0, static_cast<size_t>(static_cast<const char*>(line_end) - bytes.data()) + 1);
}

// Writes to the channel's real stream, and waits for as long as that takes. Returns false if it accepts no more.
bool write_all(const RelayedStream& channel, std::string_view bytes) {
  const int stream = channel.streams.front();
  while (!bytes.empty()) {
    // A terminal keeps a write of any size in one piece.
    std::string_view part = bytes;
    if (!channel.terminal) {
      part = next_atomic_write(bytes);
    }
    const ssize_t size = write(stream, part.data(), part.size());
    if (size >= 0) {
      bytes.remove_prefix(static_cast<size_t>(size));
    } else if (pollfd watched{stream, POLLOUT}; errno == EAGAIN) {
      poll(&watched, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

class Relay {
 public:
  Relay(JobOutput output, const Pattern* steps, SharedJobState& shared) : shared_(shared) {
    for (RelayedStream& channel : output.channels) {
      channel.job_end = Fd();
      fcntl(channel.relay_end.get(), F_SETFL, O_NONBLOCK);
      if (channel.terminal) {
        timeout_ms_ = kPollMilliseconds;
      }
    }
    if (steps != nullptr) {
      counting_.emplace(*steps, output.channels, std::move(output.files), shared.steps);
      if (counting_->needs_polling()) {
        timeout_ms_ = kPollMilliseconds;
      }
    }
    channels_ = std::move(output.channels);
  }

  void run(const Fd& job_runs) {
    copy_while_job_runs(job_runs);
    copy_buffered_output();
    if (counting_) {
      counting_->finish();
    }
    shared_.output_is_delivered = true;
    // Processes that the job left behind may still write.
    while (!channels_.empty()) {
      copy_once(-1, -1);
    }
  }

 private:
  struct Round {
    bool job_has_ended = false;
    size_t bytes = 0;
  };

  // A job that writes line by line must wake us for each line if we are waiting in poll(), and that costs it more than
  // the write itself. So while small writes follow each other closely, we pause and let some gather. The pause is too
  // short for such writes to fill a pipe.
  void copy_while_job_runs(const Fd& job_runs) {
    constexpr Duration kPause = 50us;
    constexpr size_t kEnoughBytes = size_t{16} << 10U;
    while (true) {
      const TimePoint start = Clock::now();
      const Round round = copy_once(job_runs.get(), timeout_ms_);
      if (round.job_has_ended) {
        return;
      }
      if (counting_ && counting_->needs_polling()) {
        counting_->notify(0);
      }
      if (round.bytes < kEnoughBytes && Clock::now() - start < kPause) {
        std::this_thread::sleep_for(kPause);
      }
    }
  }

  // A process that the job left behind may never stop writing, so we copy no more than a channel can have held.
  void copy_buffered_output() {
    constexpr size_t kMostBuffered = size_t{1} << 20U;
    size_t copied = 0;
    for (size_t more = 1; more > 0 && copied < kMostBuffered; copied += more) {
      more = copy_once(-1, 0).bytes;
    }
  }

  // Waits for output or for the job's end, and copies what each channel has. `job_runs` may be -1.
  Round copy_once(int job_runs, int timeout_ms) {
    watched_ = {{job_runs, POLLIN}, {signals_.get(), POLLIN}};
    for (const RelayedStream& channel : channels_) {
      watched_.push_back({channel.relay_end.get(), POLLIN});
      watched_.push_back({channel.streams.front(), 0});
    }
    poll(watched_.data(), watched_.size(), timeout_ms);
    if (watched_[1].revents != 0) {
      follow_terminals();
    }
    Round round{.job_has_ended = watched_[0].revents != 0};
    size_t at = 2;
    for (RelayedStream& channel : channels_) {
      const bool has_output = watched_[at++].revents != 0;
      const bool reader_has_gone = watched_[at++].revents != 0;
      round.bytes += copy(channel, has_output, reader_has_gone);
    }
    std::erase_if(channels_, [](const RelayedStream& channel) { return !channel.relay_end; });
    return round;
  }

  // Returns the number of bytes that it read. It closes the channel when either side has gone.
  size_t copy(RelayedStream& channel, bool has_output, bool reader_has_gone) {
    std::optional<std::string_view> output = "";
    if (has_output) {
      output = read_available(channel);
    }
    const std::string_view bytes = output.value_or("");
    // The mode comes first, so that it applies to the keys that answer this output.
    if (channel.terminal) {
      channel.terminal->copy_mode();
    }
    channel.copy.append(bytes);
    if (counting_ && !bytes.empty()) {
      counting_->notify(bytes.size());
    }
    // Once our end is closed, the job's next write fails as it would on the real stream.
    if (reader_has_gone || !output || !write_all(channel, bytes)) {
      channel.relay_end = Fd();
    }
    return bytes.size();
  }

  // Returns a view of `buffer_`, or nothing once every writer has closed the channel.
  std::optional<std::string_view> read_available(const RelayedStream& channel) {
    constexpr ssize_t kLargeRead = 2048;
    size_t filled = 0;
    while (true) {
      const ssize_t size = TEMP_FAILURE_RETRY(read(channel.relay_end.get(), &buffer_[filled], buffer_.size() - filled));
      if (size <= 0 && filled == 0 && (size == 0 || errno != EAGAIN)) {
        return std::nullopt;
      }
      filled += static_cast<size_t>(std::max<ssize_t>(size, 0));
      // One read empties a pipe, but a pseudo-terminal gives at most 4 KiB at a time.
      if (!channel.terminal || size < kLargeRead || filled == buffer_.size()) {
        return std::string_view(buffer_.data(), filled);
      }
    }
  }

  // Handles SIGWINCH and SIGCONT.
  void follow_terminals() {
    signalfd_siginfo info{};
    const bool was_continued = read(signals_.get(), &info, sizeof info) == sizeof info && info.ssi_signo == SIGCONT;
    for (RelayedStream& channel : channels_) {
      if (!channel.terminal) {
        continue;
      }
      if (was_continued) {
        channel.terminal->note_continued();
      }
      // The job got the terminal's signal when we did, and may have read the old size.
      if (channel.terminal->copy_size()) {
        kill(0, SIGWINCH);
      }
    }
  }

  std::vector<RelayedStream> channels_;
  std::optional<StepCountingThread> counting_;
  SharedJobState& shared_;
  int timeout_ms_ = -1;
  sigset_t terminal_signals_ = signal_set({SIGWINCH, SIGCONT});
  Fd signals_{signalfd(-1, &terminal_signals_, SFD_CLOEXEC | SFD_NONBLOCK)};
  std::vector<pollfd> watched_;  // kept only to save allocations
  std::string buffer_ = std::string(size_t{1} << 16U, '\0');
};

}  // namespace

void run_relay(JobOutput output, const Pattern* steps, const Fd& job_runs, SharedJobState& shared) {
  // With this name, `pkill -KILL gpusleuth` does not cut the job's output.
  prctl(PR_SET_NAME, "job-relay");
  Relay(std::move(output), steps, shared).run(job_runs);
  _exit(0);
}

}  // namespace gpusleuth
