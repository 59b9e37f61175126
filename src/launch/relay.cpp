#include "launch/relay.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "launch/job_signals.hpp"
#include "launch/step_counter.hpp"

namespace gpusleuth {
namespace {

// Neither a file that grows nor a terminal whose mode changes wakes poll().
constexpr Duration kLookPeriod = 50ms;

// A pipe that several tasks share keeps a write whole only up to PIPE_BUF, so longer ones are cut between lines.
std::string_view next_write(std::string_view bytes) {
  const size_t line_end = bytes.size() > PIPE_BUF ? bytes.rfind('\n', PIPE_BUF - 1) : std::string_view::npos;
  if (line_end == std::string_view::npos) {
    return bytes;
  }
  return bytes.substr(0, line_end + 1);
}

// False if the stream takes no more.
bool write_all(int stream, std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view part = next_write(bytes);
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
  Relay(JobOutput output, const Pattern* steps, SharedBoard& board) : output_(std::move(output)), board_(board) {
    if (steps != nullptr) {
      counter_.emplace(*steps);
    } else {
      output_.files.clear();
    }
    for (Channel& channel : output_.channels) {
      channel.jobs = Fd();
    }
  }

  void run(const Fd& job_runs) {
    const bool looks = !output_.files.empty() || std::ranges::any_of(output_.channels, [](const Channel& one) {
      return one.terminal.has_value();
    });
    for (bool has_ended = false; !has_ended;) {
      has_ended = copy_once(job_runs.get(), looks ? static_cast<int>(kLookPeriod / 1ms) : -1).job_has_ended;
      if (has_ended || Clock::now() >= next_look_) {
        next_look_ = Clock::now() + kLookPeriod;
        std::ranges::for_each(output_.files, [&](OutputFile& file) { read_file(file); });
      }
    }
    // A process that the job left behind may never pause, but a channel held no more than this of the job's own.
    constexpr size_t kMostBuffered = size_t{1} << 20U;
    size_t copied = 0;
    for (size_t more = 1; more > 0 && copied < kMostBuffered; copied += more) {
      more = copy_once(-1, 0).bytes;
    }
    std::ranges::for_each(output_.files, [&](OutputFile& file) { count("\n", file.unfinished_line); });
    board_.output_is_delivered = true;
    while (!output_.channels.empty()) {
      copy_once(-1, -1);
    }
  }

 private:
  struct Round {
    bool job_has_ended = false;
    size_t bytes = 0;
  };

  Round copy_once(int job_runs, int timeout_ms) {
    std::vector<pollfd> watched{{job_runs, POLLIN}, {signals_.get(), POLLIN}};
    for (const Channel& channel : output_.channels) {
      watched.push_back({channel.ours.get(), POLLIN});
      watched.push_back({channel.streams.front(), 0});
    }
    poll(watched.data(), watched.size(), timeout_ms);
    if (watched[1].revents != 0) {
      follow_terminals();
    }
    Round round{.job_has_ended = watched[0].revents != 0};
    size_t at = 2;
    for (Channel& channel : output_.channels) {
      const bool has_output = watched[at++].revents != 0;
      const bool reader_has_gone = watched[at++].revents != 0;
      const std::string_view bytes =
          has_output ? filled(TEMP_FAILURE_RETRY(read(channel.ours.get(), buffer_.data(), buffer_.size()))) : "";
      // The mode comes first, so that it holds for the keys that answer this output.
      if (channel.terminal) {
        channel.terminal->copy_mode();
      }
      count(bytes, channel.unfinished_line);
      channel.copy.append(bytes);
      round.bytes += bytes.size();
      // Once our end is closed, the job's next write fails as it would on the stream itself.
      if (reader_has_gone || (has_output && bytes.empty()) || !write_all(channel.streams.front(), bytes)) {
        count("\n", channel.unfinished_line);
        channel.ours = Fd();
      }
    }
    std::erase_if(output_.channels, [](const Channel& channel) { return !channel.ours; });
    return round;
  }

  void follow_terminals() {
    signalfd_siginfo info{};
    const bool was_continued = read(signals_.get(), &info, sizeof info) == sizeof info && info.ssi_signo == SIGCONT;
    for (Channel& channel : output_.channels) {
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

  void read_file(OutputFile& file) {
    // Of a job that writes faster than this, the newest lines are enough.
    constexpr off_t kMostAtOnce = off_t{4} << 20U;
    file.read_added(kMostAtOnce,
                    [&](std::string_view bytes, bool /*follows_gap*/) { count(bytes, file.unfinished_line); });
  }

  // What a read that returned `size` has put into the buffer.
  [[nodiscard]] std::string_view filled(ssize_t size) const {
    return {buffer_.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
  }

  void count(std::string_view bytes, std::string& unfinished_line) {
    if (counter_) {
      counter_->feed(bytes, unfinished_line);
      board_.steps = counter_->steps();
    }
  }

  JobOutput output_;
  std::optional<StepCounter> counter_;
  SharedBoard& board_;
  sigset_t terminal_signals_ = signal_set({SIGWINCH, SIGCONT});
  Fd signals_{signalfd(-1, &terminal_signals_, SFD_CLOEXEC | SFD_NONBLOCK)};
  std::string buffer_ = std::string(size_t{1} << 16U, '\0');
  TimePoint next_look_;
};

}  // namespace

void run_relay(JobOutput output, const Pattern* steps, const Fd& job_runs, SharedBoard& board) {
  // With this name, `pkill -KILL gpusleuth` does not cut the job's output.
  prctl(PR_SET_NAME, "job-relay");
  Relay(std::move(output), steps, board).run(job_runs);
  _exit(0);
}

}  // namespace gpusleuth
