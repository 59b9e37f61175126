#include "probes/test_process.hpp"

#include <poll.h>

#include <array>
#include <atomic>
#include <csignal>

#include "base/system/pipe.hpp"

namespace gpusleuth {
namespace {

// NCCL's log of two nodes has well under one.
constexpr size_t kLargestOutput = size_t{16} << 20U;

std::atomic<int> caught = 0;

}  // namespace

void catch_interruptions() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    // As under nohup.
    if (action.sa_handler != SIG_IGN) {
      action.sa_handler = [](int signal) { caught = signal; };
      action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
      sigaction(number, &action, nullptr);
    }
  }
}

int interruption() { return caught; }

Result<TestProcess> TestProcess::start(const Words& command, Duration grace) {
  auto input = make_pipe();
  auto output = make_pipe();
  if (!input || !output) {
    return fail(input ? output.error() : input.error());
  }
  return ChildProcess::start(command.front(), command,
                             {input->reader.get(), output->writer.get(), output->writer.get()})
      .map([&](ChildProcess child) {
        return TestProcess(std::move(child), std::move(input->writer), std::move(output->reader), grace);
      });
}

bool TestProcess::read(Duration patience) {
  pollfd watched{reader_.get(), POLLIN};
  if (poll(&watched, 1, static_cast<int>(patience / 1ms)) <= 0) {
    return false;
  }
  std::array<char, 65536> buffer{};
  const ssize_t size = ::read(reader_.get(), buffer.data(), buffer.size());
  if (size <= 0) {
    reader_ = Fd();
    return false;
  }
  output_.append(buffer.data(), std::min(static_cast<size_t>(size), kLargestOutput - output_.size()));
  last_output_ = Clock::now();
  return output_.size() < kLargestOutput;
}

bool TestProcess::has_ended() {
  const bool ended = child_.has_ended();
  for (bool more = read(ended ? 0ms : 10ms); more; more = read(0ms)) {
  }
  return ended;
}

void TestProcess::stop() {
  input_ = Fd();
  const auto await = [&](Duration patience) {
    for (const TimePoint until = Clock::now() + patience; !has_ended() && Clock::now() < until;) {
    }
  };
  await(grace_);
  child_.kill();
  // A process inside a stuck driver never goes.
  await(2s);
}

}  // namespace gpusleuth
